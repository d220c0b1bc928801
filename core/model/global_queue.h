// The queues that all Ps share.
#pragma once

#include "core/model/processor.h"

namespace weft {

struct GlobalQueues {
  SharedQueue ready;  // fibers woken by a thread with no P
  SharedQueue hogs;   // preempted fibers, which wait behind lighter ones but keep a share

  // `ready` has a fiber that may preempt a long runner.
  alignas(64) std::atomic<bool> is_urgent{false};

  [[nodiscard]] bool empty() const { return ready.size() == 0 && hogs.size() == 0; }
};

inline constinit GlobalQueues global;

inline bool any_work_queued() { return !global.empty() || processors.have_work(); }

// Not counting run-next.
inline size_t count_queued() {
  size_t count = global.ready.size() + global.hogs.size();
  for (const Processor& processor : processors) count += processor.queued();
  return count;
}

}  // namespace weft
