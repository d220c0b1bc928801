// Making a fiber run: the waker's half of the protocol in core/model/parking.h.
#pragma once

#include "core/model/machine.h"

namespace weft {

// For fibers that a notify has taken out of their park. Queues them on the caller's P, or globally
// if it has none, and sees that an idle P looks for them. A lone fiber runs next. Empties the list.
void make_runnable(Fiber& fiber);
void make_runnable(List<Fiber>& woken);

// Queues them globally, from a thread with no P.
void submit(List<Fiber>& woken);

inline void wake(Fiber& fiber) {
  if (fiber.parking.notify()) make_runnable(fiber);
}

// For a waker that holds a lock which the woken will soon want. A kernel thread often takes its
// waker's core at once, so it too is woken only after the lock is released.
class Wakes {
 public:
  void add(Fiber& fiber) {
    const ParkState before = fiber.parking.notify_quietly();
    if (before == ParkState::parked) [[likely]] {
      if (count_++ != 0 && may_hand_out_) [[unlikely]] {
        hand_out_first();
      }
      parked_.push_back(fiber);
    } else if (before == ParkState::asleep_in_kernel) {
      owe(fiber);
      has_sleepers_ = true;
    }
  }

  void deliver() {
    if (count_ > 1 && processors.are_many()) [[unlikely]] {
      hand_out_last();
    }
    if (!parked_.empty()) make_runnable(parked_);
    if (has_sleepers_) [[unlikely]] {
      pay();
    }
  }

 private:
  // A crowd's first fibers start on other Ps while the waker finds the rest. They then also come to
  // their next lock one by one.
  [[gnu::noinline]] void hand_out_first();
  [[gnu::noinline]] void hand_out_last();
  [[gnu::noinline]] static void owe(Fiber& fiber);
  [[gnu::noinline]] static void pay();

  List<Fiber> parked_;
  uint32_t count_ = 0;  // of those that were parked
  bool may_hand_out_ = true;
  bool has_sleepers_ = false;
};

// Sets the attention bits, and makes the fiber notice soon, whatever it is doing.
void interrupt(Fiber& fiber, uint32_t bits);

}  // namespace weft
