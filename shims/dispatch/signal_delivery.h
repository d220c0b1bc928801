// What happens on the way out of weft, as on the way out of the kernel.
#pragma once

#include "shims/signal/router.h"

namespace weft::signals {

// Settles Task::restart, and points `frame` at the handlers of the signals that are due.
void deliver(Fiber& fiber, Frame& frame);

// The fiber has caused this signal, so it cannot block or ignore it. Safe in a signal handler.
void force(Fiber& fiber, const Fault& fault);

}  // namespace weft::signals
