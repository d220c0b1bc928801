// sysmon's round of the Ps. For a P that keeps fibers waiting it has one ladder, and takes the
// first step that can help:
//   1. Its M sleeps, in a call or a page fault: hand the P to another.     core/sched/blocking.h
//   2. Its fiber runs on: preempt it, and bring back the withheld Ps.      here
//   3. It gets no CPU, or is stuck in weft: lend Ps, and share its queue.  processor_count.h
//   4. The kernel refuses another M: borrow one that is blocked.           stuck_processors.h
#pragma once

#include "core/model/machine.h"

namespace weft {

class Rounds {
 public:
  // For how long Ms have held a P from one tick to the next, and for how much of that they had no
  // core.
  struct Service {
    Nanos held_for = 0;
    Nanos lost = 0;
    Nanos lost_for_long = 0;  // the part that more Ps could win back

    void operator+=(const Service& more) {
      held_for += more.held_for;
      lost += more.lost;
      lost_for_long += more.lost_for_long;
    }
  };

  struct Report {
    bool on_tick = false;
    bool active = false;       // within a tick, a P has switched often or none was idle
    bool long_runner = false;  // some P is unlikely to switch soon, and so to poll
    bool has_spinners = false;
    // Behind a P that has hardly switched for a whole slice; or, with many Ps, in a long queue.
    bool fibers_wait_long = false;
    Service service;
    Nanos next_round = kNever;
  };

  Report make_round(Nanos time);
  void note_activity(Nanos time) { active_until_ = time + tuning::kTick; }

 private:
  void begin_tick(Nanos time);
  void staff_idle_processors(Nanos time);
  Nanos measure_loss(Processor& processor, const Machine* machine);
  void check_processor(Processor& processor, Nanos time);
  void check_call(Processor& processor, Machine& machine, CallStatus::Snapshot status, Nanos time);
  void check_runner(Processor& processor, Machine& machine, Nanos time);

  Nanos ticked_at_ = 0;
  Nanos tick_length_ = 0;  // of the latest
  Nanos next_tick_ = 0;
  Nanos active_until_ = 0;
  long blocks_read_ = 0;
  size_t unstaffed_ = 0;  // idle Ps for which there was work at the last tick

  // Of the current round.
  Report report_;
  bool starved_ = false;  // fibers wait, and no P is idle or no M can be had for it
  bool measures_ = false;
  bool reads_disk_ = false;
  bool made_room_ = false;  // for a fiber that was woken from outside
};

}  // namespace weft
