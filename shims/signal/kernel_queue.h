// A fiber's signals in a kernel thread's own queue, which is where signalfd and exec look.
#pragma once

#include "shims/signal/signal.h"

namespace weft::signals {

void queue_in_kernel(const SignalInfo& info);

// What the kernel holds for that thread alone.
SignalSet pending_for_thread(int32_t tid);

// Moves pending signals of the set to the calling kernel thread's queue. Returns those that it
// moved.
SignalSet move_to_kernel(Fiber& fiber, SignalSet set);
void take_back(Fiber& fiber, SignalSet set);

// What the fiber has to move there for a signalfd to see it.
SignalSet owed_to_signalfd(Fiber& fiber);

// Makes a bound fiber's home block what the fiber does.
void sync_home_mask(Fiber& fiber);

inline std::atomic<SignalSet>& unblocked_on(Machine& machine) {
  return weft::state_of(machine).unblocked;
}

}  // namespace weft::signals
