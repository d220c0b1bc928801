// What `weft status` has found, and the three forms in which it says so.
#pragma once

#include "scripts/command/status/effect.h"
#include "scripts/command/status/queue_delay.h"

namespace weft::command {

// Of a process in which weft is active.
struct Activity {
  uint64_t procs_in_service = 0;
  uint64_t kernel_threads = 0;
  uint64_t fibers = 0;
  Breakdown by_state;
  Breakdown by_place;
  Breakdown by_wait_reason;
  Breakdown by_call;
  QueueDelay queue_delay;
  Effect effect;
};

struct Status {
  pid_t pid = 0;
  std::string program;
  Standing standing;
  Counters counters;
  std::optional<Activity> activity;
};

std::string as_text(const Status& status);
std::string as_json(const Status& status);
std::string as_prometheus(const Status& status);

}  // namespace weft::command
