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

// Five slices: any P that can be preempted has switched by then.
constexpr Nanos kStuck = 50 * kMillisecond;

// Moves its fibers to the global queue, which every running P looks at. Those may never run dry,
// and so never steal.
void share_queue_of(Processor& stuck) {
  const solo::Player player;
  List<Fiber> stranded;
  if (Fiber* next = take_run_next(stuck)) stranded.push_back(*next);
  decltype(stuck.queue) stolen;
  while (stolen.steal_half(stuck.queue) != 0) {
    while (Fiber* fiber = stolen.pop()) stranded.push_back(*fiber);
  }
  submit(stranded);
  List<Fiber> backlog = stuck.backlog.take(UINT32_MAX);
  submit(backlog);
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

void StuckProcessors::lend(Processor& processor) {
  ++lent_;
  idle::add_processor(processor);
  idle::cover();
  sysmon::notice_garbage();
}

void StuckProcessors::watch(Nanos time) {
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
  for (size_t left = std::max<size_t>(lent_, 1); left != 0; --left) {
    Processor* processor = recalled_.empty() ? processors.grow() : recalled_.pop_front();
    if (processor != nullptr) lend(*processor);
  }
}

bool StuckProcessors::recall() {
  for (; lent_ != 0; --lent_) {
    Processor* processor = idle::remove_processor();
    if (processor == nullptr) return true;
    recalled_.push_front(*processor);
  }
  return false;
}

}  // namespace weft
