// A P's turn and its timing of runs, for the M that holds it. core/sched/queues.h has the rule.
#pragma once

#include "core/model/chores.h"
#include "core/model/habits.h"

namespace weft {

class Turn {
 public:
  [[nodiscard]] bool is_over() const { return credits_ <= 0; }
  void end() { credits_ = 0; }
  // False if that has ended the turn.
  bool pay_for_transfer(bool is_local) {
    credits_ = std::max(credits_ - (is_local ? 1 : tuning::kTransferCost), 0);
    return !is_over();
  }

  // For a pick among the P's own fibers. False if it begins a new turn.
  bool pay_for_pick() {
    if (--credits_ >= 0) [[likely]] {
      return true;
    }
    credits_ = tuning::kTurn;
    has_shared_ = false;
    return false;
  }
  // True once between two turns.
  bool take_shared_pick() { return is_over() && !std::exchange(has_shared_, true); }

  // For a yield at the end of a turn. True at most once in a glance.
  bool may_look_around() {
    const Nanos time = now();
    if (time < looked_at_ + tuning::kGlance) return false;
    looked_at_ = time;
    return true;
  }

  // Hogs and lighter fibers have a busy P for a slice each.
  void hold_hogs_back() { hogs_wait_until_ = now() + tuning::kSlice; }
  void let_hogs_in() { hogs_wait_until_ = 0; }
  [[nodiscard]] bool admits_hogs() const { return now() >= hogs_wait_until_; }

 private:
  int32_t credits_ = 0;
  bool has_shared_ = false;
  Nanos hogs_wait_until_ = 0;
  Nanos looked_at_ = 0;
};

// Reading the clock would double the cost of a quick switch. So a P times a few runs after each
// tick, and goes on for as long as some are long.
class RunTimer {
 public:
  void renew(Chores& chores) {
    left_ = tuning::kFewSwitches;
    chores.add(kTimeRuns);
  }

  // `switches` is the P's count, by which a run is known from a chain of them.
  void start(uint64_t switches) {
    switches_ = switches;
    began_ = now();
  }
  // Returns the length of the run, or 0 if it was not timed.
  Nanos stop(uint64_t switches, Chores& chores) {
    if (switches != switches_) return 0;
    const Nanos length = now() - began_;
    if (length >= tuning::kLongRun) {
      renew(chores);
    } else if (left_ == 0 || --left_ == 0) {
      chores.take(kTimeRuns);
    }
    return length;
  }

 private:
  uint32_t left_ = 0;
  uint64_t switches_ = 0;
  Nanos began_ = 0;
};

}  // namespace weft
