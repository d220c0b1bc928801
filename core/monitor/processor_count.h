// How many Ps are in service. There is one for each CPU that the process may use now.
//   - Idle ones are withheld for a while if stealing does not pay: see core/sched/steal_ledger.h.
//   - More are lent while fibers wait and the Ps' threads get less than the CPUs. The kernel shares
//     the cores by thread, so this answers placed fibers, busy neighbours and short blocks alike.
//   - More are lent while all are stuck: see stuck_processors.h.
// An explicit WEFT_PROCS fixes the first number, and leaves out the second of these rules.
#pragma once

#include "core/monitor/round.h"

namespace weft {

// sysmon's own.
class ProcessorCount {
 public:
  // At every round. Returns when it next needs one.
  Nanos adjust(Nanos time, const Rounds::Report& report, bool all_are_stuck);

 private:
  void follow_cpus(Nanos time);
  void add_to_load(const Rounds::Report& report);
  [[nodiscard]] size_t wanted_for_share() const;
  void review(Nanos time);

  size_t for_cpus_ = processors.configured();
  size_t lent_ = 0;
  Nanos cpus_due_ = 0;
  Nanos review_due_ = 0;

  // Summed over the ticks since the last review.
  struct Load {
    size_t ticks = 0;
    size_t demand = 0;  // fibers that held or wanted a P
    size_t held = 0;
    Rounds::Service service;
  };
  Load load_;

  Nanos spun_at_ = 0;
  Nanos withheld_at_ = 0;
  uint64_t started_beside_rivals_ = 0;  // fibers, at the last review; 0 if it found no rivals
};

}  // namespace weft
