// Where a P that lingers is given a fiber: see core/sched/lingerers.h.
//
// One word settles the race between a giver and the end of the wait:
//   holder:  open; wait; close, and run whatever came
//   giver:   turn `open` into its fiber, or else keep the fiber
#pragma once

#include "core/model/fiber.h"

namespace weft {

class alignas(64) Inbox {
 public:
  // For the holder.
  void open() { word_.store(kOpen, release); }
  [[nodiscard]] bool is_filled() const { return word_.load(relaxed) != kOpen; }
  // Null if nothing came.
  [[nodiscard]] Fiber* close() {
    const uintptr_t word = word_.exchange(kClosed);
    return word != kOpen ? reinterpret_cast<Fiber*>(word) : nullptr;
  }

  // For anyone.
  [[nodiscard]] bool give(Fiber& fiber) {
    uintptr_t open = kOpen;
    return word_.compare_exchange_strong(open, sys::word(&fiber));
  }

 private:
  static constexpr uintptr_t kClosed = 0;
  static constexpr uintptr_t kOpen = 1;

  std::atomic<uintptr_t> word_{kClosed};
};

}  // namespace weft
