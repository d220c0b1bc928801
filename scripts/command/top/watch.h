// What each thread of a process does over an interval. CPU time is the difference between its two
// ends. The wait for a P is sampled: it is the share of the looks that found the fiber runnable.
#pragma once

#include "scripts/command/process/attached.h"
#include "scripts/command/process/fibers.h"
#include "scripts/command/process/pace.h"

namespace weft::command {

struct ThreadRow {
  int32_t id = 0;
  std::string name;
  FiberState state = FiberState::waiting;
  std::string detail;
  Place place = Place::shared;
  double cpu = 0;    // shares of the interval
  double delay = 0;  // waiting for a P or, on a kernel thread of its own, for a core
};

class Watch {
 public:
  // The first interval begins.
  explicit Watch(Attached& process);

  // How long to leave the process alone before the next look().
  Nanos rest() { return pace_.rest(); }
  void look();

  // Ends the interval and begins the next.
  std::vector<ThreadRow> finish_interval();

 private:
  struct Start {
    ThreadTimes times;
    uint64_t machine = 0;
    Place place = Place::shared;
  };

  std::vector<FiberView> count_runnable();

  Attached& process_;
  FiberReader reader_;
  Pace pace_;
  Nanos started_at_ = 0;
  uint32_t looks_ = 0;
  // By inner id.
  std::unordered_map<int32_t, Start> starts_;
  std::unordered_map<int32_t, uint32_t> times_runnable_;
};

}  // namespace weft::command
