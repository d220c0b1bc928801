#include "core/sched/queues.h"

#include <algorithm>

#include "core/base/check.h"
#include "core/config/settings.h"
#include "core/monitor/sysmon.h"
#include "core/poll/netpoll.h"
#include "core/sched/idle.h"
#include "core/sched/park.h"

namespace weft {
namespace {

constexpr uint32_t kBatch = 128;  // half of a local queue

// Hogs run for a tick at least once they are picked, so they keep about a third of a busy P.
constexpr Nanos kHogsWait = 2 * kMillisecond;

// Every stack's top has the same offset in its page, so a few hundred of them overflow the caches.
void prefetch(const Fiber& fiber) {
  constexpr size_t kLine = 64;
  const auto* context = static_cast<const std::byte*>(fiber.context);
#pragma GCC unroll 8
  for (size_t line = 0; line < 8; ++line) __builtin_prefetch(context + line * kLine);
}

void poll_into(Machine& machine) {
  List<Fiber> woken;
  netpoll::poll(machine, false, woken);
  if (woken.empty()) return;
  while (Fiber* fiber = woken.pop_front()) enqueue_evenly(machine, *fiber);
  idle::work_queued();
}

// The global queues go first, and may never be empty.
Fiber* take_overdue(Processor& processor) {
  constexpr uint32_t kLongestSharedStreak = 4;
  return ++processor.shared_streak > kLongestSharedStreak ? take_local(processor) : nullptr;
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
  global.woken_outside.store(false, relaxed);
  Fiber* first = taken.pop_front();
  if (taken.empty()) return first;
  enqueue(processor, taken);
  idle::work_queued();
  return first;
}

// Chaos: any order and any P are schedules that the kernel could produce too.
void shuffle(Machine& machine) {
  Processor& processor = *machine.processor;
  if (machine.random_below(2) == 0) processor.streak = kLongestStreak;
  if (machine.random_below(4) == 0) processor.hogs_wait_until = 0;
  for (uint32_t skips = machine.random_below(std::min(processor.queue.size(), 8U) + 1); skips > 0;
       --skips) {
    Fiber* fiber = take_local(processor);
    if (fiber == nullptr) break;
    if (machine.random_below(8) == 0) {
      global.ready.push(*fiber);
      idle::global_work_queued();
    } else {
      enqueue(processor, *fiber);
    }
  }
}

}  // namespace

void enqueue_evenly(Machine& machine, Fiber& fiber) {
  constexpr uint32_t kTolerated = 16;
  Processor& processor = *machine.processor;
  const uint32_t length = processor.queued();
  if (length > kTolerated) {
    Processor& other = processors[machine.random_below(processors.size())];
    if (other.machine.load(relaxed) != nullptr && other.queued() < length - kTolerated) {
      return other.backlog.push(fiber);
    }
  }
  enqueue(processor, fiber);
}

uint32_t refill(Processor& processor, SharedQueue& backlog, uint32_t most) {
  List<Fiber> batch = backlog.take(std::min(most, kBatch));
  uint32_t count = 0;
  for (; Fiber* fiber = batch.pop_front(); ++count) {
    check(processor.queue.try_push(fiber), "refilled a queue that was not empty");
  }
  return count;
}

void hold_hogs_back(Processor& processor) { processor.hogs_wait_until = now() + kHogsWait; }

Fiber* take_global(Processor& processor) {
  Fiber* fiber = take_overdue(processor);
  if (fiber == nullptr) fiber = take_ready(processor);
  return fiber != nullptr ? fiber : take_hog(processor);
}

Fiber* take_next(Machine& machine) {
  Processor& processor = *machine.processor;
  const uint32_t epoch = global.epoch.load(acquire);  // pairs with sysmon's fall_asleep()
  if (processor.epoch != epoch) {
    // Chaos, tracing and a sleeping sysmon leave the epoch stale, so every switch comes this way.
    if (settings.chaos < 0 && settings.trace[0] == '\0' && !sysmon::is_asleep())
      processor.epoch = epoch;
    if (processor.polled_in_epoch != epoch && processor.has_work() && !idle::someone_polls()) {
      poll_into(machine);
    }
    if (processor.polled_in_epoch != epoch) processor.streak = kLongestStreak;
    processor.polled_in_epoch = epoch;
    if (settings.chaos >= 0) shuffle(machine);
  }
  Fiber* fiber = take_overdue(processor);
  if (fiber == nullptr && global.hogs.size() != 0 && now() >= processor.hogs_wait_until)
    fiber = take_hog(processor);
  if (fiber == nullptr) fiber = take_ready(processor);
  if (fiber == nullptr) fiber = take_local(processor);
  if (fiber == nullptr) {
    poll_into(machine);
    fiber = take_local(processor);
  }
  return fiber != nullptr ? fiber : take_hog(processor);
}

void submit(List<Fiber>& woken) {
  if (woken.empty()) return;
  global.ready.push(woken);
  if (idle::processor_count() == 0) {
    global.woken_outside.store(true, relaxed);
    ++global.epoch;
  }
  idle::global_work_queued();
}

bool any_work_queued() {
  return !global.empty() ||
         std::ranges::any_of(processors, [](const Processor& each) { return each.has_work(); });
}

void make_runnable(Fiber& fiber) {
  if (Processor* processor = this_machine().processor) [[likely]] {
    prefetch(fiber);
    enqueue_next(*processor, fiber);
    idle::work_queued();
    return;
  }
  List<Fiber> one;
  one.push_back(fiber);
  submit(one);
}

void make_runnable(List<Fiber>& woken) {
  if (woken.empty()) return;
  if (woken.has_one()) return make_runnable(*woken.pop_front());
  Processor* processor = this_machine().processor;
  if (processor == nullptr) return submit(woken);
  enqueue(*processor, woken);
  idle::work_queued();
}

}  // namespace weft
