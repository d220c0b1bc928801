// A queue of any length, for any thread.
#pragma once

#include "core/model/fiber.h"

namespace weft {

class alignas(64) SharedQueue {
 public:
  [[nodiscard]] uint32_t size() const { return size_.load(relaxed); }

  // Ends with a fence, which idle.cpp relies on. Empties the list.
  void push(List<Fiber>& list) {
    const Locked locked(lock_);
    uint32_t count = 0;
    for (; !list.empty(); ++count) fibers_.push_back(*list.pop_front());
    size_.fetch_add(count);
  }

  // The same, before those that are there.
  void push_first(List<Fiber>& list) {
    const Locked locked(lock_);
    uint32_t count = 0;
    for (; !list.empty(); ++count) {
      Fiber& last = *list.front()->previous;
      list.remove(last);
      fibers_.push_front(last);
    }
    size_.fetch_add(count);
  }

  void push(Fiber& fiber) {
    List<Fiber> one;
    one.push_back(fiber);
    push(one);
  }

  List<Fiber> take(uint32_t most) {
    List<Fiber> taken;
    if (size() == 0) return taken;
    const Locked locked(lock_);
    uint32_t count = 0;
    for (; count < most && !fibers_.empty(); ++count) taken.push_back(*fibers_.pop_front());
    size_.store(size() - count, relaxed);
    return taken;
  }

 private:
  SpinLock<Rank::shared_queue> lock_;
  std::atomic<uint32_t> size_{0};
  List<Fiber> fibers_;
};

}  // namespace weft
