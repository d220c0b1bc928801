// Keeping the Ps' holders on cores of their own.
//
// On a busy machine the kernel wakes a thread where it last ran, or beside its waker, and takes
// milliseconds to part two that never sleep. Two holders may so share one core while another idles.
// So a P goes by preference to a sleeping worker that last ran on a core with no holder.
//
// Rejected: setting a worker's affinity, which would race with `taskset` and outlast a cpuset.
#pragma once

#include "core/model/machine.h"

namespace weft::cores {

// Another P's holder was last seen on this M's core.
bool is_shared(const Machine& holder);

// One of the first few that last ran on a core with no holder, or null.
Machine* find_on_free_core(const List<Machine>& sleepers);

}  // namespace weft::cores
