// Why a P must pass through its M's own context at its next switch, and not go straight from one
// fiber to another. There its fiber is charged for CPU time, and core/sched/queues.cpp does the
// rest.
#pragma once

#include "core/base/anchor.h"

namespace weft {

enum Chore : uint32_t {
  // Each of these is done once.
  kTickPassed = 1 << 0,     // poll the network, even out the queues, and end the turn
  kWokenOutside = 1 << 1,   // end the turn, as a thread with no P has queued a fiber globally
  kChargeCpuTime = 1 << 2,  // the running fiber is timing its turn
  kLookAround = 1 << 8,     // poll, as fibers that yield in a loop never let the P run dry
  kTimersDue = 1 << 9,      // fire the P's own timers: see core/poll/alarm.h
  kStandDown = 1 << 3,      // there are too many Ps: share out this one's fibers, and let it go

  // Each of these holds for every switch.
  kSysmonAsleep = 1 << 4,  // no tick will come, and going on to another fiber must wake sysmon
  kTracing = 1 << 5,       // record the switch
  kChaos = 1 << 6,         // shuffle the queue
  kTimeRuns = 1 << 7,  // see RunTimer; it charges no CPU time, nor do kLookAround and kTimersDue
};

// Anyone adds chores, and the P's holder removes them.
class Chores {
 public:
  [[nodiscard]] uint32_t due() const { return bits_.load(); }
  [[nodiscard]] bool any(uint32_t of = ~0U) const { return (bits_.load(relaxed) & of) != 0; }
  [[nodiscard]] bool charge_cpu_time() const {
    return any(~(kTimeRuns | kLookAround | kTimersDue));
  }

  void add(uint32_t chores) {
    if ((due() & chores) != chores) bits_.fetch_or(chores);
  }
  // Returns those of them that were due.
  uint32_t take(uint32_t chores) {
    return (due() & chores) != 0 ? bits_.fetch_and(~chores) & chores : 0;
  }

 private:
  std::atomic<uint32_t> bits_{0};
};

}  // namespace weft
