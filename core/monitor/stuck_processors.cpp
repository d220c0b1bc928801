#include "core/monitor/stuck_processors.h"

#include <algorithm>
#include <utility>

#include "core/config/settings.h"
#include "core/sched/idle.h"
#include "core/sched/queues.h"
#include "core/sched/wake.h"
#include "core/threads/kick.h"
#include "core/threads/machines.h"

namespace weft {
namespace {

// Any P that can be preempted has switched by then.
constexpr Nanos kStuck = 50 * kMillisecond;

// Moves its fibers to the global queue, which every running P looks at. Those may never run dry,
// and so never steal.
void share_queue_of(Processor& stuck) {
  const solo::Player player;
  List<Fiber> stranded = take_all(stuck);
  submit(stranded);
}

// Breaks off one blocked call, so that its M runs the waiting fibers before the call is restarted.
void borrow_blocked_machine() {
  Machine* chosen = nullptr;
  uint32_t candidates = 0;
  for (Machine& machine : machines) {
    const bool blocked = machine.role() == Role::worker && machine.call.read().in_call();
    if (blocked && this_machine().random.below(++candidates) == 0) chosen = &machine;
  }
  if (Fiber* fiber = chosen != nullptr ? chosen->fiber() : nullptr) {
    fiber->attend_to(kPreempt);
    kick(*chosen, *fiber, true);
  }
}

}  // namespace

// A call that is broken off starts its timeout over, so that is the last resort.
void make_do_without_a_worker() {
  if (!any_work_queued()) return;
  for (Processor& processor : processors) {
    if (processor.has_work() && processor.machine.load() == nullptr) share_queue_of(processor);
  }
  if (idle::all_idle()) borrow_blocked_machine();
}

void StuckProcessors::watch(Nanos time) {
  for (Processor& processor : processors) {
    // enqueue_evenly() may have chosen one just before it went out of service.
    const bool is_stuck = time - processor.seen.running_since >= kStuck;
    if (processor.has_work() && (is_stuck || !processor.is_in_service.load(relaxed))) {
      share_queue_of(processor);
    }
  }

  // A longer gap means that sysmon was stopped too.
  stuck_for_ += std::min(time - std::exchange(watched_at_, time), kTick);
  uint64_t switches = 0;
  for (const Processor& processor : processors) switches += processor.switches.get();
  if (std::exchange(switches_, switches) != switches || !settings.preempt ||
      idle::processor_count() != 0 || !any_work_queued()) {
    stuck_for_ = 0;
  }
  if (stuck_for_ < kStuck) return;
  stuck_for_ = 0;
  // Twice as many each time, as any number of fibers may come before the one that matters.
  lent_ = std::clamp<size_t>(2 * lent_, 1, Processors::kMostLent);
  sysmon::notice_garbage();
}

bool StuckProcessors::recall() {
  lent_ -= std::min<size_t>(lent_, idle::processor_count());
  return lent_ != 0;
}

}  // namespace weft
