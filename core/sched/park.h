// Waiting and waking: the two halves of the protocol that fiber.h states.
#pragma once

#include <linux/futex.h>

#include "core/model/fiber.h"

namespace weft {

// Suspends this fiber until it is notified or the deadline comes. May return early, and on another
// M. No lock may be held. `object` is what it waits for, for dumps.
void park(WaitReason reason, const void* object = nullptr, Deadline deadline = {});

// Ends the fiber's current or next park. True if the caller must now make it runnable.
// Safe under a lock and in a signal handler.
[[nodiscard]] inline bool notify(Fiber& fiber) {
  ParkState seen = ParkState::parked;
  while (!fiber.park_state.compare_exchange_strong(
      seen, seen == ParkState::awake ? ParkState::notified : ParkState::awake)) {
    if (seen == ParkState::notified) return false;
  }
  if (seen == ParkState::asleep_at_home) [[unlikely]] {
    sys::call(SYS_futex, &fiber.park_state, FUTEX_WAKE_PRIVATE, 1);
  }
  return seen == ParkState::parked;
}

// For wakers that hold a lock: they pass `woken` to make_runnable() once it is released.
inline void notify(Fiber& fiber, List<Fiber>& woken) {
  if (notify(fiber)) woken.push_back(fiber);
}

// Queues fibers on the caller's P, or globally if it has none, and sees that an idle P looks for
// them. A lone fiber runs next. Empties the list.
void make_runnable(Fiber& fiber);
void make_runnable(List<Fiber>& woken);

inline void wake(Fiber& fiber) {
  if (notify(fiber)) make_runnable(fiber);
}

}  // namespace weft
