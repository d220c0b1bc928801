// Where pending signals lie. For the router, for spilling and for signalfds only.
#pragma once

#include <tuple>

#include "shims/signal/router.h"

namespace weft::signals {

// Written under the lock, but for the inbox.
struct Process {
  std::atomic<SignalSet> unwatched{0};
  std::atomic<SignalSet> read_by_signalfd{0};  // none of kCaught
  SignalSet watched_by_kernel = 0;
  SignalSet missed = 0;  // offered, and not found
  SignalQueue pending;
  SignalInbox inbox;
  Fiber* last_taker = nullptr;
  size_t next_processor = 0;
};
inline constinit Process process;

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

inline void empty_inbox(Fiber& fiber) {
  Task& task = task_of(fiber);
  if (!task.has_inbox_mail.load(relaxed) || !task.has_inbox_mail.exchange(false)) return;
  const Locked locked(lock);
  for (SignalInfo info; area_of(fiber).inbox.take(info);) std::ignore = task.pending.push(info);
}

}  // namespace weft::signals
