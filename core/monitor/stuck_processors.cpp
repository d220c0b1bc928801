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

using tuning::kStuck;

// Moves its fibers to the global queue, which every running P looks at. Those may never run dry,
// and so never steal.
void share_queue_of(Processor& stuck) {
  const solo::Player player;
  List<Fiber> stranded = take_from(stuck);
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

bool StuckProcessors::watch(Nanos time, bool is_short_of_workers) {
  for (Processor& processor : processors) {
    const bool is_stuck = processor.machine.load() == nullptr
                              ? is_short_of_workers
                              : time - processor.seen.running_since >= kStuck;
    if (is_stuck && processor.has_work()) share_queue_of(processor);
  }
  // A call that is broken off starts its timeout over, so that is the last resort.
  if (is_short_of_workers && any_work_queued() && idle::all_idle()) borrow_blocked_machine();

  // A longer gap means that sysmon was stopped too.
  stuck_for_ += std::min(time - std::exchange(watched_at_, time), tuning::kTick);
  uint64_t switches = 0;
  for (const Processor& processor : processors) switches += processor.switches.get();
  if (std::exchange(switches_, switches) != switches || !settings.preempt ||
      idle::processor_count() != 0 || !any_work_queued()) {
    stuck_for_ = 0;
  }
  if (stuck_for_ < kStuck) return false;
  stuck_for_ = 0;
  return true;
}

}  // namespace weft
