#include "core/monitor/processor_count.h"

#include "core/config/settings.h"
#include "core/config/usable_cpus.h"
#include "core/model/global_queue.h"
#include "core/sched/idle.h"
#include "core/sched/places.h"
#include "core/threads/machines.h"

namespace weft {
namespace {

size_t running_placed_fibers() {
  size_t count = 0;
  for (const Machine& machine : machines) {
    count += machine.is_placed() && machine.is_in_program() ? 1 : 0;
  }
  return count;
}

size_t fibers_that_want_a_processor() {
  size_t count = global.ready.size() + global.hogs.size();
  for (const Processor& processor : processors) {
    count += processor.queued() + (processor.machine.load(relaxed) != nullptr ? 1 : 0);
  }
  return count;
}

}  // namespace

// sysmon's affinity is the process's: `taskset --all-tasks` and a cpuset change it, and no fiber
// does.
void ProcessorCount::follow_affinity(Nanos time) {
  if (time < affinity_due_ || settings.chaos >= 0) return;
  affinity_due_ = time + tuning::kSampleInterval;
  if (const uint32_t cpus = cpus_usable_now()) for_cpus_ = cpus;
}

void ProcessorCount::lend_for_share(Nanos time, bool fibers_wait) {
  size_t wanted = 0;
  if (places::any_placed() && (fibers_wait || for_share_ != 0)) {
    const size_t unserved = std::max(fibers_that_want_a_processor(), for_cpus_) - for_cpus_;
    wanted = std::min(unserved, tuning::kProcessorsPerRunner * running_placed_fibers());
  }
  ticks_short_of_share_ = fibers_wait && wanted > for_share_ ? ticks_short_of_share_ + 1 : 0;
  if (wanted >= for_share_) share_needed_at_ = time;
  if (ticks_short_of_share_ >= tuning::kTicksBeforeLending ||
      time >= share_needed_at_ + tuning::kLendingLasts) {
    for_share_ = wanted;
  }
  for_share_ = std::min<size_t>(for_share_, places::room());
}

Nanos ProcessorCount::adjust(Nanos time, bool fibers_wait, size_t lent_for_stuck) {
  if (time >= next_tick_) {
    next_tick_ = time + kTick;
    if (places::adapts()) {
      follow_affinity(time);
      lend_for_share(time, fibers_wait);
    } else {
      for_share_ = 0;
    }
  }
  idle::keep_in_service(for_cpus_ + for_share_ + lent_for_stuck);
  return for_share_ != 0 ? time + tuning::kLendingLasts : kNever;
}

}  // namespace weft
