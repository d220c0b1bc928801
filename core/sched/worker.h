// What an M does in its own context, between fibers.
#pragma once

#include "core/model/machine.h"

namespace weft {

// A worker runs what queues.h picks. When that is nothing, it steals (steal.h) or rests (idle.h).
[[noreturn]] void run_worker(Machine& machine);

// A home runs its fiber whenever that arrives, and ends with it.
[[noreturn]] void run_home(Machine& machine);

}  // namespace weft
