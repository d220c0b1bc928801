#include "core/sched/queues.h"

#include <algorithm>

#include "core/sched/idle.h"

namespace weft {
namespace {

constexpr uint32_t kBatch = 128;  // half of a local queue

// Hogs run for a tick at least once they are picked, so they keep about a third of a busy P.
constexpr Nanos kHogsWait = 2 * kMillisecond;

void poll_into(Machine& machine) {
  List<Fiber> woken;
  idle::poll_now(machine, woken);
  if (woken.empty()) return;
  while (Fiber* fiber = woken.pop_front()) enqueue_evenly(machine, *fiber);
  idle::work_queued();
}

// The global queues go first, and may never be empty.
Fiber* take_overdue(Processor& processor) {
  constexpr uint32_t kLongestSharedStreak = 4;
  return ++processor.turns.shared_streak > kLongestSharedStreak ? take_local(processor) : nullptr;
}

Fiber* take_hog(Processor& processor) {
  Fiber* hog = global.hogs.take(1).pop_front();
  if (hog != nullptr) hold_hogs_back(processor);
  return hog;
}

Fiber* take_ready(Processor& processor) {
  if (global.ready.size() == 0) return nullptr;
  const auto fair_share = static_cast<uint32_t>(global.ready.size() / processors.size() + 1);
  const uint32_t room = kBatch - std::min(kBatch - 1, processor.queued());
  List<Fiber> taken = global.ready.take(std::min(fair_share, room));
  global.is_urgent.store(false, relaxed);
  Fiber* first = taken.pop_front();
  if (taken.empty()) return first;
  enqueue(processor, taken);
  idle::work_queued();
  return first;
}

// Chaos: any order and any P are schedules that the kernel could produce too.
void shuffle(Machine& machine) {
  Processor& processor = *machine.processor();
  if (machine.random.below(2) == 0) let_queue_go_first(processor);
  if (machine.random.below(4) == 0) let_hogs_in(processor);
  for (uint32_t skips = machine.random.below(std::min(processor.queue.size(), 8U) + 1); skips > 0;
       --skips) {
    Fiber* fiber = take_local(processor);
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
  const uint32_t taken = processor.chores.take(kTickPassed | kWokenOutside | kChargeCpuTime);
  if ((taken & (kTickPassed | kWokenOutside)) != 0) {
    if (processor.has_work() && !idle::someone_polls()) poll_into(machine);
    let_queue_go_first(processor);
  }
  if ((processor.chores.due() & kChaos) != 0) shuffle(machine);
}

}  // namespace

void enqueue_evenly(Machine& machine, Fiber& fiber) {
  constexpr uint32_t kTolerated = 16;
  Processor& processor = *machine.processor();
  const uint32_t length = processor.queued();
  if (length > kTolerated) {
    Processor& other = processors[machine.random.below(processors.size())];
    if (other.machine.load(relaxed) != nullptr && other.queued() < length - kTolerated) {
      return other.backlog.push(fiber);
    }
  }
  enqueue(processor, fiber);
}

uint32_t refill(Processor& processor, SharedQueue& backlog, uint32_t most) {
  assert_holds(processor);
  List<Fiber> batch = backlog.take(std::min(most, kBatch));
  uint32_t count = 0;
  for (; Fiber* fiber = batch.pop_front(); ++count) {
    check(processor.queue.try_push(fiber), "refilled a queue that was not empty");
  }
  return count;
}

void hold_hogs_back(Processor& processor) { processor.turns.hogs_wait_until = now() + kHogsWait; }

Fiber* take_global(Processor& processor) {
  Fiber* fiber = take_overdue(processor);
  if (fiber == nullptr) fiber = take_ready(processor);
  return fiber != nullptr ? fiber : take_hog(processor);
}

List<Fiber> take_all(Processor& processor) {
  List<Fiber> all;
  if (Fiber* next = take_run_next(processor)) all.push_back(*next);
  decltype(processor.queue) stolen;
  while (stolen.steal_half(processor.queue) != 0) {
    while (Fiber* fiber = stolen.pop()) all.push_back(*fiber);
  }
  List<Fiber> backlog = processor.backlog.take(UINT32_MAX);
  while (Fiber* fiber = backlog.pop_front()) all.push_back(*fiber);
  return all;
}

Fiber* take_next(Machine& machine) {
  Processor& processor = *machine.processor();
  if (processor.chores.take(kStandDown) != 0) [[unlikely]] {
    List<Fiber> all = take_all(processor);
    global.ready.push(all);
    idle::global_work_queued();
    return nullptr;
  }
  if (processor.chores.any()) do_chores(machine);
  Fiber* fiber = take_overdue(processor);
  if (fiber == nullptr && global.hogs.size() != 0 && now() >= processor.turns.hogs_wait_until)
    fiber = take_hog(processor);
  if (fiber == nullptr) fiber = take_ready(processor);
  if (fiber == nullptr) fiber = take_local(processor);
  if (fiber == nullptr) {
    poll_into(machine);
    fiber = take_local(processor);
  }
  return fiber != nullptr ? fiber : take_hog(processor);
}

}  // namespace weft
