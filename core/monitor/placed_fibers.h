// What sysmon does for placed fibers: see core/sched/places.h.
#pragma once

#include "core/base/clock.h"

namespace weft {

// Now and then it interrupts those that are running, so that one that has begun to spin comes back.
class SpinSampler {
 public:
  // At every round. Returns when it next needs one.
  Nanos sample_when_due(Nanos time);

 private:
  Nanos due_ = 0;
};

// The kernel has refused a worker, so the Ps need theirs.
void recall_placed_fibers();

}  // namespace weft
