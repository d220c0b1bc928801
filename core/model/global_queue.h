// The queues that all Ps share.
#pragma once

#include "core/model/shared_queue.h"

namespace weft {

struct GlobalQueues {
  SharedQueue ready;  // fibers woken by a thread with no P
  SharedQueue hogs;   // preempted fibers, which wait behind lighter ones but keep a share

  // A P does its housekeeping at the first switch after this changes: at every sysmon tick, and
  // whenever a fiber is woken from outside.
  alignas(64) std::atomic<uint32_t> epoch{1};
  std::atomic<bool> woken_outside{false};  // `ready` has a fiber that may preempt a long runner

  [[nodiscard]] bool empty() const { return ready.size() == 0 && hogs.size() == 0; }
};

inline constinit GlobalQueues global;

}  // namespace weft
