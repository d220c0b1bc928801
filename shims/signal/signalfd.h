// The program's signalfds. The kernel answers them, from the process's queue and from what a fiber
// has moved to its home's. But the signals that weft catches can wait only in weft's own queues. So
// weft answers a read that finds one of those, and restarts a blocked read when one arrives:
//   reader:  under the signal lock, look at the queues and begin its SignalfdRead
//   sender:  under that lock, queue the signal, outdate the SignalfdRead, and interrupt
#pragma once

#include "shims/call/call.h"
#include "shims/signal/signal.h"

namespace weft::signals {

// At activation. A signalfd that weft did not see being made may read any of the blocked signals.
void adopt_signalfds(SignalSet blocked);

// False as long as the kernel can answer every read.
bool some_signalfd_reads_caught();

// A read of an anonymous inode, which may be a signalfd. `read_file` is the read of any other file.
long read_possible_signalfd(Call& call, long (*read_file)(Call&));

}  // namespace weft::signals
