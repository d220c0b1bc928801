// How many Ps are in service. There is one for each CPU, and more are lent:
//   - beside placed fibers that are running, as the kernel shares the cores by thread;
//   - while Ps are stuck: see stuck_processors.h.
// An explicit WEFT_PROCS leaves only the last of these.
#pragma once

#include "core/model/processor.h"

namespace weft {

// sysmon's own.
class ProcessorCount {
 public:
  // At every round. Returns when it next needs one.
  Nanos adjust(Nanos time, bool fibers_wait, size_t lent_for_stuck);

 private:
  void follow_affinity(Nanos time);
  void lend_for_share(Nanos time, bool fibers_wait);

  size_t for_cpus_ = processors.configured();
  size_t for_share_ = 0;
  Nanos next_tick_ = 0;
  Nanos affinity_due_ = 0;
  Nanos share_needed_at_ = 0;
  uint32_t ticks_short_of_share_ = 0;
};

}  // namespace weft
