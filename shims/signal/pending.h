// Where pending signals lie, apart from each fiber's own queue.
#pragma once

#include <tuple>

#include "shims/arch/x86_64/signal_context.h"
#include "shims/signal/actions.h"

namespace weft::signals {

// Written under the lock, but for `caught`.
struct Process {
  std::atomic<SignalSet> unwatched{0};         // see router.cpp
  std::atomic<SignalSet> read_by_signalfd{0};  // none of kCaught
  SignalSet watched_by_kernel = 0;
  SignalSet missed = 0;  // offered, and not found
  SignalQueue pending;
  CaughtSignals caught;
  Fiber* last_taker = nullptr;
};
inline constinit Process process;

// Those of kCaught that some signalfd may read. Every read looks at it, so it has a line to itself.
alignas(64) inline constinit std::atomic<SignalSet> caught_for_signalfd{0};

struct Fault {
  SignalInfo info;
  FaultRegisters registers{};
};

// In the side area, so that only fibers that get signals pay for it.
struct SignalArea {
  CaughtSignals caught;  // what the kernel has delivered to the fiber's M
  SignalInfo chosen;     // what due() has found
  Fault fault;
};

inline SignalArea& area_of(const Fiber& fiber) { return fiber.side().guest.as<SignalArea>(); }

inline SignalSet pending_in_kernel() {
  SignalSet set = 0;
  sys::call(SYS_rt_sigpending, &set, sizeof set);
  return set & ~kCaught;
}

inline bool take_from_kernel(SignalSet wanted, SignalInfo& info) {
  const timespec at_once{};
  FullSignalInfo full;
  if (wanted == 0 || sys::call(SYS_rt_sigtimedwait, &wanted, &full, &at_once, sizeof wanted) < 0) {
    return false;
  }
  info = full;
  return true;
}

// Moves what weft's handler has caught for this fiber to its queue.
inline void queue_caught(Fiber& fiber) {
  SignalState& state = state_of(fiber);
  if (!state.places.take_caught()) return;
  const Locked locked(lock);
  for (SignalInfo info; area_of(fiber).caught.take(info);) std::ignore = state.pending.push(info);
}

}  // namespace weft::signals
