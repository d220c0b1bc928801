// Who runs next on a P. Every function is for the M that holds the P, unless it says otherwise.
//
// The one rule of fairness: a P works in *turns*. A turn has a budget of credits, which each pick
// and each read or write spends, and a tick of sysmon's ends it early.
//   - Within a turn, the fiber that was woken last runs next, as its waker usually parks and its
//     data is in the cache.
//   - When the turn ends, that fiber goes to the back, the shared queues get one pick, and the next
//     turn begins with the head of the P's queue.
// A worker that finds nothing here goes on to steal.h.
#pragma once

#include "core/model/global_queue.h"
#include "core/model/machine.h"

namespace weft {

// Overflow stays with the P, and in order. Rejected: Go's spill to the global queue, which makes
// old fibers wait a second time, and moves them to an idle core whether or not that pays.
inline void enqueue(Processor& processor, Fiber& fiber) {
  assert_holds(processor);
  if (processor.backlog.size() != 0 || !processor.queue.try_push(&fiber)) [[unlikely]] {
    processor.backlog.push(fiber);
  }
}

// Moves some fibers from a backlog into the P's empty queue, and returns their number.
[[gnu::noinline]] uint32_t refill(Processor& processor, SharedQueue& backlog);

inline void enqueue(Processor& processor, List<Fiber>& list) {
  while (Fiber* fiber = list.pop_front()) enqueue(processor, *fiber);
}

// Only the holder fills run_next, so a plain store will do while it is empty.
inline void enqueue_next(Processor& processor, Fiber& fiber) {
  assert_holds(processor);
  if (processor.run_next.load(relaxed) == nullptr) {
    processor.run_next.store(&fiber, release);
  } else if (Fiber* displaced = processor.run_next.exchange(&fiber)) {
    enqueue(processor, *displaced);
  }
}

// For any solo player.
inline Fiber* take_run_next(Processor& processor) {
  return processor.run_next.load(relaxed) != nullptr ? processor.run_next.exchange(nullptr)
                                                     : nullptr;
}

// Passes over run-next.
[[gnu::always_inline]] inline Fiber* take_oldest(Processor& processor) {
  assert_holds(processor);
  Fiber* fiber = processor.queue.pop();
  while (fiber == nullptr && processor.backlog.size() != 0) [[unlikely]] {
    refill(processor, processor.backlog);
    fiber = processor.queue.pop();
  }
  Fiber* next = take_run_next(processor);
  if (fiber == nullptr) return next;
  if (next != nullptr) enqueue(processor, *next);  // or it could be passed over every time
  return fiber;
}

[[gnu::always_inline]] inline Fiber* take_local(Processor& processor) {
  assert_holds(processor);
  if (processor.turn.pay_for_pick()) [[likely]] {
    if (Fiber* fiber = take_run_next(processor)) return fiber;
  }
  return take_oldest(processor);
}

// For a direct switch from one fiber to the next. Null when take_next() has to decide.
inline Fiber* take_quickly(Processor& processor) {
  if (processor.chores.any() || (processor.turn.is_over() && !global.empty())) return nullptr;
  return take_local(processor);
}

// For any solo player: takes the older of the P's fibers, or all of them.
List<Fiber> take_from(Processor& processor, uint32_t most = UINT32_MAX);

// In the M's own context: does the P's chores, and looks everywhere but for a steal.
Fiber* take_next(Machine& machine);

// For a P that has run dry: from its own timers, or from a poll.
Fiber* take_newly_woken(Machine& machine);

// For any solo player, with many Ps: gives what fibers it can straight to those that linger or are
// idle.
void hand_out(List<Fiber>& woken);

// Queues what the M itself has found, and sees that other Ps get what it will not run at once.
void enqueue_woken(Processor& processor, List<Fiber>& woken);

// From the global queues, whether or not it is their turn.
Fiber* take_shared(Processor& processor);

}  // namespace weft
