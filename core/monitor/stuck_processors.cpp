#include "core/monitor/stuck_processors.h"

#include <algorithm>
#include <utility>

#include "core/config/settings.h"
#include "core/monitor/round.h"
#include "core/monitor/sysmon.h"
#include "core/sched/idle.h"
#include "core/sched/queues.h"

namespace weft {
namespace {

// Five slices: any P that can be preempted has switched by then.
constexpr Nanos kStuck = 50 * kMillisecond;

// Ps that never run dry never steal.
void share_queue_of(Processor& stuck) {
  const solo::Player player;
  List<Fiber> stranded;
  if (Fiber* next = take_run_next(stuck)) stranded.push_back(*next);
  decltype(stuck.queue) loot;
  while (loot.steal_half(stuck.queue) != 0) {
    while (Fiber* fiber = loot.pop()) stranded.push_back(*fiber);
  }
  submit(stranded);
  List<Fiber> backlog = stuck.backlog.take(UINT32_MAX);
  submit(backlog);
}

}  // namespace

void Relief::lend(Processor& processor) {
  ++lent_;
  idle::add_processor(processor);
  sysmon::notice_garbage();
}

void Relief::watch(Nanos time) {
  // enqueue_evenly() may have chosen one while it was still busy.
  for (Processor* next = recalled_.front(); next != nullptr;) {
    Processor& processor = *std::exchange(next, recalled_.after(*next));
    if (!processor.has_work()) continue;
    recalled_.remove(processor);
    lend(processor);
  }

  for (Processor& processor : processors) {
    if (processor.has_work() && time - processor.seen.running_since >= kStuck) {
      share_queue_of(processor);
    }
  }

  // A longer gap means that sysmon was stopped too.
  stuck_for_ += std::min(time - std::exchange(watched_at_, time), Patrol::kTick);
  uint64_t switches = 0;
  for (const Processor& processor : processors) switches += processor.switches.get();
  if (std::exchange(switches_, switches) != switches || !settings.preempt ||
      idle::processor_count() != 0 || !any_work_queued()) {
    stuck_for_ = 0;
  }
  if (stuck_for_ < kStuck) return;
  stuck_for_ = 0;
  // Twice as many each time, as any number of fibers may come before the one that matters.
  for (size_t left = std::max<size_t>(lent_, 1); left != 0; --left) {
    Processor* processor = recalled_.empty() ? processors.grow() : recalled_.pop_front();
    if (processor != nullptr) lend(*processor);
  }
}

bool Relief::recall() {
  for (; lent_ != 0; --lent_) {
    Processor* processor = idle::remove_processor();
    if (processor == nullptr) return true;
    recalled_.push_front(*processor);
  }
  return false;
}

}  // namespace weft
