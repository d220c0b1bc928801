// The queues that all Ps share.
#pragma once

#include "core/fiber.h"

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
  SpinLock lock_;
  std::atomic<uint32_t> size_{0};
  List<Fiber> fibers_;
};

struct GlobalQueues {
  SharedQueue ready;  // overflow, and fibers woken by a thread with no P
  SharedQueue hogs;   // preempted fibers, which wait behind lighter ones but keep a share

  // A P does its housekeeping at the first switch after this changes: at every sysmon tick, and
  // whenever a fiber is woken from outside.
  alignas(64) std::atomic<uint32_t> epoch{1};
  std::atomic<bool> woken_outside{false};  // `ready` has a fiber that may preempt a long runner

  [[nodiscard]] bool empty() const { return ready.size() == 0 && hogs.size() == 0; }
};

inline constinit GlobalQueues global;

}  // namespace weft
