// One kernel timer, which goes off no later than the earliest timer of any P.
//
// No lost timers. Each side writes, fences, and then reads what the other wrote:
//   a fiber:      add its timer                 set the alarm, unless that is earlier
//   fire_timers:  put the alarm off to a guess  read every P's earliest timer again
// Rejected: clearing it first, after which every fiber that parks would queue up to set it.
#pragma once

#include "core/model/fiber.h"

namespace weft::alarm {

// False if the kernel refuses.
bool open();

// Makes it go off no later than `due`.
void set(Nanos due);
Nanos time();

// Fires the due timers of every P, and sets the alarm for the next. Of many Ps, a busy one is first
// asked to fire its own, and loses them only if it has not switched by the next time.
void fire_timers(List<Fiber>& woken);

}  // namespace weft::alarm
