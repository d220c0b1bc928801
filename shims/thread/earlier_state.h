// What the main thread has set up in the kernel before activation, and would have been bound for
// afterwards.
#pragma once

#include "core/model/fiber.h"

namespace weft {

using AdoptProcFile = void (*)(int fd, const char* target);

// At activation, before there is a worker to run on: finds timers, counters, signalfds and files
// that send signals, and binds the main fiber if they need it. `blocked` is its mask.
void adopt_earlier_state(Fiber& main, uint64_t blocked, AdoptProcFile adopt_of_proc);

}  // namespace weft
