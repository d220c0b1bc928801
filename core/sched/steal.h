// How an M with no work finds some: the stealing policy.
#pragma once

#include "core/model/machine.h"

namespace weft {

// Returns a fiber, with the M holding a P; or null, with none, when it is time to sleep.
Fiber* search(Machine& machine);

// Takes an idle P for fibers that the M's poll has woken, and returns the first. If there is no
// P, they go to the global queue.
Fiber* start_on(Machine& machine, List<Fiber>& woken);

// The caller has found a lock taken. Safe outside weft: a count on the wrong M does no harm.
inline void note_contention() {
  if (current_fiber() != nullptr) ++this_machine().counters.contentions;
}

// Judges the last steal that this P took part in.
void note_running_dry(Processor& processor);

}  // namespace weft
