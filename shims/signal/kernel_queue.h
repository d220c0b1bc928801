// A fiber's signals in a kernel thread's own queue, which is where signalfd and exec look.
#pragma once

#include "shims/signal/router.h"

namespace weft::signals {

// Takes over what the kernel holds for the first thread alone, and what signalfds already read.
void adopt_pending(Fiber& main);

void queue_in_kernel(const SignalInfo& info);

// Moves pending signals of the set to the kernel's queue for this thread, where signalfd and exec
// see them. Returns those that it moved.
SignalSet spill(Fiber& fiber, SignalSet set);

void unspill(Fiber& fiber, SignalSet set);

// What the fiber has to spill for a signalfd to see it.
SignalSet owed_to_signalfd(Fiber& fiber);

// Makes a bound fiber's home block what the fiber does.
void sync_home_mask(Fiber& fiber);

}  // namespace weft::signals
