// sysmon's round of the Ps: who has blocked, and who has run for too long.
#pragma once

#include "core/model/machine.h"

namespace weft {

class Rounds {
 public:
  struct Report {
    bool active = false;       // within a tick, a P has switched often or none was idle
    bool long_runner = false;  // some P is unlikely to switch soon, and so to poll
    bool fibers_wait = false;  // for a P
    Nanos next_round = kNever;
  };

  Report make_round(Nanos time);
  void note_activity(Nanos time) { active_until_ = time + kTick; }

 private:
  void check_call(Processor& processor, Machine& machine, CallStatus::Snapshot status, Nanos time);
  void check_runner(Processor& processor, Machine& machine, Nanos time);
  bool stalled_on_disk(Processor& processor, const Machine& machine);

  Nanos next_tick_ = 0;
  Nanos active_until_ = 0;
  long blocks_read_ = 0;
  // Of the current round.
  bool on_tick_ = false;
  bool starved_ = false;  // fibers wait, and no P is idle or no M can be had for it
  bool look_again_ = false;
  Nanos short_slice_ends_ = kNever;
  bool made_room_ = false;  // for a fiber that was woken from outside
};

}  // namespace weft
