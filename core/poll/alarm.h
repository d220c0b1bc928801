// One kernel timer, which goes off no later than the earliest timer of any P.
//
// No lost timers. Each side writes, and then reads what the other wrote, under a lock:
//   a fiber:      add its timer      set the alarm, unless that is earlier
//   fire_timers:  clear the alarm    read every P's earliest timer
#pragma once

#include "core/model/fiber.h"

namespace weft::alarm {

// False if the kernel refuses.
bool open();

// Makes it go off no later than `due`.
void set(Nanos due);
Nanos time();

// Fires the due timers of every P, and sets the alarm for the next.
void fire_timers(List<Fiber>& woken);

}  // namespace weft::alarm
