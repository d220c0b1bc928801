// A queue of any length, for any thread.
#pragma once

#include "core/model/fiber.h"

namespace weft {

class alignas(64) SharedQueue {
 public:
  [[nodiscard]] uint32_t size() const { return size_.load(relaxed); }

  // Ends with a fence, which idle.cpp relies on. Empties the list.
  void push(List<Fiber>& list) {
    const uint32_t count = list.count();
    const Locked locked(lock_);
    fibers_.append(list);
    size_.fetch_add(count);
  }

  // The same, before those that are there.
  void push_first(List<Fiber>& list) {
    const uint32_t count = list.count();
    const Locked locked(lock_);
    list.append(fibers_);
    fibers_.append(list);
    size_.fetch_add(count);
  }

  void push(Fiber& fiber) {
    List<Fiber> one;
    one.push_back(fiber);
    push(one);
  }

  List<Fiber> take(uint32_t most) {
    if (size() == 0) return {};
    lock_.lock();
    return take_and_unlock(most);
  }

  // Takes none while another thread is using the queue.
  List<Fiber> try_take(uint32_t most) {
    return lock_.try_lock() ? take_and_unlock(most) : List<Fiber>();
  }

 private:
  List<Fiber> take_and_unlock(uint32_t most) {
    List<Fiber> taken;
    uint32_t count = 0;
    List<Fiber> rest = fibers_;  // others are reading this line, so it is written only once
    for (; count < most && !rest.empty(); ++count) taken.push_back(*rest.pop_front());
    fibers_ = rest;
    size_.store(size() - count, relaxed);
    lock_.unlock();
    return taken;
  }
  SpinLock<Rank::shared_queue> lock_;
  std::atomic<uint32_t> size_{0};
  List<Fiber> fibers_;
};

}  // namespace weft
