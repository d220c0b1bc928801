// How an M with no work finds some. steal_ledger.h judges whether that pays.
#pragma once

#include "core/model/machine.h"

namespace weft {

// Returns a fiber, with the M holding a P; or null, with none, when it is time to sleep.
Fiber* search(Machine& machine);

// Takes an idle P for fibers that the M's poll has woken, and returns the first. If there is no
// P, they go to the global queue.
Fiber* start_on(Machine& machine, List<Fiber>& woken);

// For a worker whose P has run dry. It keeps the P and waits for work, if many are busy: see
// lingerers.h. Null if none comes.
Fiber* linger(Machine& machine, Nanos length);

}  // namespace weft
