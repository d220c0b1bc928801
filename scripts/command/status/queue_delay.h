// How long a fiber waits for a P, measured from outside, as a clock in the switch would cost every
// program its time. A probe counts the fibers that are queued, and times how long the Ps take to
// make that many switches. That is the wait of a fiber that joins the back at that moment.
#pragma once

#include "scripts/command/status/scheduler.h"

namespace weft::command {

struct QueueDelay {
  Nanos p50 = 0;
  Nanos p99 = 0;
};

// Probes for so long. The last probe may take as long again, and is then cut short.
QueueDelay measure_queue_delay(const SchedulerReader& scheduler, Nanos length);

}  // namespace weft::command
