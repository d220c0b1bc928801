// The program's signalfds. The kernel answers them, from the process's queue and from what a fiber
// has spilled to its home. But the signals that weft catches can wait only in weft's own queues. So
// weft answers a read that finds one of those, and restarts a blocked read when one arrives:
//   reader:  under the signal lock, look at the queues and become `waiting`
//   sender:  under that lock, queue the signal, turn `waiting` into `outdated`, and interrupt
#pragma once

#include "shims/task/task.h"

namespace weft::signals {

// At activation. A signalfd that weft did not see being made may read any of the blocked signals.
void adopt_signalfds(SignalSet blocked);

// The signal has been queued for this fiber, or for the process if that is null. Needs the lock.
void tell_signalfd_readers(Fiber* fiber, int signal);

}  // namespace weft::signals
