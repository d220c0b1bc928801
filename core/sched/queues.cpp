#include "core/sched/queues.h"

#include <algorithm>

#include "core/sched/idle.h"
#include "core/sched/lingerers.h"
#include "core/sched/places.h"
#include "core/sched/steal_ledger.h"

namespace weft {
namespace {

constexpr uint32_t kBatch = Processor::kQueueSlots / 2;

void poll_into(Machine& machine, netpoll::Look look, bool has_run_dry) {
  List<Fiber> woken;
  idle::poll_now(machine, look, woken, has_run_dry);
  enqueue_woken(*machine.processor(), woken);
}

// False if none was due.
bool fire_own_timers(Processor& processor, bool has_run_dry) {
  processor.chores.take(kTimersDue);
  List<Fiber> due;
  processor.timers.fire(now(), due);
  if (due.empty()) return false;
  places::note_wake_ups(due, has_run_dry);
  enqueue_woken(processor, due);
  return true;
}

Fiber* take_hog(Processor& processor) {
  Fiber* hog = global.hogs.take(1).pop_front();
  if (hog != nullptr) processor.turn.hold_hogs_back();
  return hog;
}

Fiber* take_ready(Processor& processor) {
  if (global.ready.size() == 0) return nullptr;
  // Each taker holds up the others, so a few share it out and many steal from those.
  const uint32_t sharers = processors.are_many() ? 2 * tuning::kFewProcessors : UINT32_MAX;
  const uint32_t fair_share = global.ready.size() / std::min(idle::in_service(), sharers) + 1;
  const uint32_t room = kBatch - std::min(kBatch - 1, processor.queued());
  const uint32_t most = std::min(fair_share, room);
  // Many Ps would queue up for the lock, and neglect their own work meanwhile.
  List<Fiber> taken = processors.are_many() ? global.ready.try_take(most) : global.ready.take(most);
  if (taken.empty()) return nullptr;
  global.is_urgent.store(false, relaxed);
  Fiber* first = taken.pop_front();
  if (taken.empty()) return first;
  enqueue(processor, taken);
  idle::work_queued();
  return first;
}

// Busy Ps never run dry, and so never steal. Instead each takes over half of what another has more
// than itself. An odd fiber goes to and fro, so that all get the same share in the long run.
// Where both only pass time in yields, a fiber that moves would get in the way of those that work.
void even_out(Machine& machine) {
  Processor& processor = *machine.processor();
  Processor& other = processors[machine.random.below(processors.size())];
  const uint32_t own = processor.queued();
  const uint32_t share = (std::max(other.queued(), own) - own + machine.random.below(2)) / 2;
  if (share == 0 || &other == &processor) return;
  if (processor.is_in_yield_storm.load(relaxed) && other.is_in_yield_storm.load(relaxed)) return;
  List<Fiber> taken = take_from(other, std::min(share, kBatch));
  // They are the other's oldest, and must not wait a second time.
  while (Fiber* fiber = processor.queue.pop()) taken.push_back(*fiber);
  processor.backlog.push_first(taken);
  idle::work_queued();  // a searcher may have missed them on their way
}

// Chaos: any order and any P are schedules that the kernel could produce too.
void shuffle(Machine& machine) {
  Processor& processor = *machine.processor();
  if (machine.random.below(2) == 0) processor.turn.end();
  if (machine.random.below(4) == 0) processor.turn.let_hogs_in();
  for (uint32_t skips = machine.random.below(std::min(processor.queue.size(), 8U) + 1); skips > 0;
       --skips) {
    Fiber* fiber = take_oldest(processor);
    if (fiber == nullptr) break;
    if (machine.random.below(8) == 0) {
      global.ready.push(*fiber);
      idle::global_work_queued();
    } else {
      enqueue(processor, *fiber);
    }
  }
}

void do_chores(Machine& machine) {
  Processor& processor = *machine.processor();
  // sysmon falls asleep and then gives the chore; we take the chore and then look at sysmon again.
  if (!sysmon::is_asleep() && processor.chores.take(kSysmonAsleep) != 0 && sysmon::is_asleep()) {
    processor.chores.add(kSysmonAsleep);
  }
  const uint32_t taken =
      processor.chores.take(kTickPassed | kWokenOutside | kChargeCpuTime | kLookAround);
  if (processor.chores.any(kTimersDue)) fire_own_timers(processor, false);
  if ((taken & kLookAround) != 0 && !idle::someone_polls())
    poll_into(machine, netpoll::Look::at_all_sets, true);
  if ((taken & kTickPassed) != 0 && processor.has_work()) {
    if (!idle::someone_polls()) poll_into(machine, netpoll::Look::at_all_sets, false);
    even_out(machine);
  }
  if ((taken & kTickPassed) != 0) processor.run_timer.renew(processor.chores);
  if ((taken & (kTickPassed | kWokenOutside)) != 0) processor.turn.end();
  if ((processor.chores.due() & kChaos) != 0) shuffle(machine);
}

}  // namespace

void hand_out(List<Fiber>& woken) {
  lingerers::give(woken);
  if (!woken.empty() && !woken.has_one()) idle::recruit(woken);
}

void enqueue_woken(Processor& processor, List<Fiber>& woken) {
  if (woken.empty()) return;
  if (!woken.has_one() && processors.are_many()) {
    Fiber& own = *woken.pop_front();
    hand_out(woken);
    woken.push_front(own);
  }
  const bool has_others = !woken.has_one() || processor.has_work();
  enqueue(processor, woken);
  if (has_others) idle::work_queued();
}

uint32_t refill(Processor& processor, SharedQueue& backlog) {
  assert_holds(processor);
  List<Fiber> batch = backlog.take(kBatch);
  uint32_t count = 0;
  for (; Fiber* fiber = batch.pop_front(); ++count) {
    check(processor.queue.try_push(fiber), "refilled a queue that was not empty");
  }
  return count;
}

Fiber* take_shared(Processor& processor) {
  Fiber* fiber = take_ready(processor);
  return fiber != nullptr ? fiber : take_hog(processor);
}

List<Fiber> take_from(Processor& processor, uint32_t most) {
  List<Fiber> taken;
  decltype(processor.queue) stolen;
  for (uint32_t count = 0; most != 0 && (count = stolen.steal_half(processor.queue, most)) != 0;) {
    most -= count;
    while (Fiber* fiber = stolen.pop()) taken.push_back(*fiber);
  }
  List<Fiber> backlog = processor.backlog.take(most);
  for (; Fiber* fiber = backlog.pop_front(); --most) taken.push_back(*fiber);
  if (Fiber* next = most != 0 ? take_run_next(processor) : nullptr) taken.push_back(*next);
  return taken;
}

Fiber* take_next(Machine& machine) {
  Processor& processor = *machine.processor();
  const bool gives_up = processor.chores.any(kTickPassed) && !processors.are_many() &&
                        steal_ledger::is_losing(processor);
  if (processor.chores.take(kStandDown) != 0 || gives_up) [[unlikely]] {
    List<Fiber> all = take_from(processor);
    global.ready.push(all);
    idle::global_work_queued();
    return nullptr;
  }
  if (processor.chores.any()) do_chores(machine);
  Fiber* fiber = nullptr;
  if (processor.turn.take_shared_pick()) {
    if (global.hogs.size() != 0 && processor.turn.admits_hogs()) fiber = take_hog(processor);
    if (fiber == nullptr) fiber = take_ready(processor);
  }
  if (fiber == nullptr) fiber = take_local(processor);
  if (fiber == nullptr) fiber = take_ready(processor);
  if (fiber == nullptr) fiber = take_newly_woken(machine);
  return fiber != nullptr ? fiber : take_hog(processor);
}

Fiber* take_newly_woken(Machine& machine) {
  Processor& processor = *machine.processor();
  if (!processors.are_many() || !fire_own_timers(processor, true)) {
    poll_into(machine, netpoll::Look::at_one_set, true);
  }
  return take_local(processor);
}

}  // namespace weft
