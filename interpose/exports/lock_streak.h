// A mutex that two cores take in turn moves between their caches each time, though few of those
// locks find it taken. So one that does also charges for the caller's earlier locks of that mutex:
// see core/sched/steal_ledger.h. It is only a hint.
#pragma once

#include <algorithm>
#include <utility>

#include "core/model/machine.h"

namespace weft {

class LockStreak {
 public:
  void count(const void* mutex) {
    const auto tag = static_cast<uint32_t>(sys::word(mutex));
    length_ = std::exchange(tag_, tag) == tag ? length_ + 1 : 0;
  }

  // For the mutex that was counted last. Returns how many contentions this one stands for.
  uint32_t end() {
    return 1 + std::min(std::exchange(length_, 0), tuning::kLongestStreak) / tuning::kLocksPerMove;
  }

 private:
  uint32_t tag_ = 0;
  uint32_t length_ = 0;
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local LockStreak lock_streak;

}  // namespace weft
