// A P's local queue: one producer, the M that holds the P; many consumers.
// Invariant: tail_ - head_ <= Slots, in wrapping arithmetic.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "core/base/anchor.h"

namespace weft {

// Tests use tiny capacities, and an Atomic that explores interleavings.
template <class T, uint32_t Slots, template <class> class Atomic = std::atomic>
class RunQueue {
  static_assert(std::has_single_bit(Slots));

 public:
  // Exact for the owner; a hint for others.
  [[nodiscard]] uint32_t size() const {
    const uint32_t head = head_.load(acquire);  // first, so that the difference is never negative
    return tail_.load(acquire) - head;
  }

  // Owner only. False when full.
  [[nodiscard]] bool try_push(T* item) {
    const uint32_t tail = tail_.load(relaxed);
    // Pairs with the CAS in steal_half(): a thief has read a slot before we reuse it.
    if (tail - head_.load(acquire) == Slots) return false;
    slots_[tail % Slots].store(item, relaxed);
    tail_.store(tail + 1, release);  // publishes the slot to steal_half()
    return true;
  }

  // Owner only.
  T* pop() {
    for (uint32_t head = head_.load(acquire); head != tail_.load(relaxed);) {
      T* item = slots_[head % Slots].load(relaxed);
      if (head_.compare_exchange_strong(head, head + 1)) return item;
    }
    return nullptr;
  }

  // Owner only, and only while this queue is empty. Moves the older half of the victim's items,
  // rounded up but no more than `most`, into it, and returns their number.
  uint32_t steal_half(RunQueue& victim, uint32_t most = Slots) {
    const uint32_t tail = tail_.load(relaxed);
    for (;;) {
      uint32_t head = victim.head_.load(acquire);
      const uint32_t available = victim.tail_.load(acquire) - head;
      if (available == 0) return 0;
      if (available > Slots) continue;  // head and tail were read at different moments
      const uint32_t count = std::min(available - available / 2, most);
      for (uint32_t i = 0; i < count; ++i) {
        slots_[(tail + i) % Slots].store(victim.slots_[(head + i) % Slots].load(relaxed), relaxed);
      }
      if (victim.head_.compare_exchange_strong(head, head + count)) {
        tail_.store(tail + count, release);
        return count;
      }
    }
  }

 private:
  Atomic<uint32_t> head_{0};               // any consumer, by CAS
  Atomic<uint32_t> tail_{0};               // written by the owner
  std::array<Atomic<T*>, Slots> slots_{};  // a losing thief may still be reading
};

}  // namespace weft
