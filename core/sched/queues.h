// Who runs next on a P. Every function is for the M that holds the P, unless it says otherwise.
//
// In order of precedence:
//   1. the global queue and the hogs, when it is their turn    take_next()
//   2. run-next, which holds the fiber that was woken last      take_local()
//   3. the P's queue, and then its backlog
//   4. what a poll of the network wakes, and then a hog         take_next()
// A worker that finds nothing here goes on to steal.h.
#pragma once

#include "core/model/global_queue.h"
#include "core/model/machine.h"

namespace weft {

// Fibers that wake each other through run_next let the queue have a turn this often.
inline constexpr uint32_t kLongestStreak = 64;

// Overflow stays with the P, and in order. Rejected: Go's spill to the global queue, which makes
// old fibers wait a second time, and moves them to an idle core whether or not that pays.
inline void enqueue(Processor& processor, Fiber& fiber) {
  assert_holds(processor);
  if (processor.backlog.size() != 0 || !processor.queue.try_push(&fiber)) [[unlikely]] {
    processor.backlog.push(fiber);
  }
}

// For fibers that the network keeps busy. Their Ps never run dry, and so never steal; a long queue
// sends them to a shorter one instead, so that all wait about as long.
void enqueue_evenly(Machine& machine, Fiber& fiber);

// Moves at most `most` fibers from a backlog into the P's empty queue, and returns their number.
[[gnu::noinline]] uint32_t refill(Processor& processor, SharedQueue& backlog,
                                  uint32_t most = UINT32_MAX);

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

// The next pick passes over run-next.
inline void let_queue_go_first(Processor& processor) { processor.turns.streak = kLongestStreak; }

[[gnu::always_inline]] inline Fiber* take_local(Processor& processor) {
  assert_holds(processor);
  processor.turns.shared_streak = 0;
  if (++processor.turns.streak < kLongestStreak) {
    if (Fiber* fiber = take_run_next(processor)) return fiber;
  }
  processor.turns.streak = 0;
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

// For a direct switch from one fiber to the next. Null when take_next() has to decide.
inline Fiber* take_quickly(Processor& processor) {
  constexpr uint64_t kGlobalTurn = 64;
  if (processor.chores.any()) return nullptr;
  if (processor.switches.get() % kGlobalTurn == 0 && global.ready.size() != 0) return nullptr;
  return take_local(processor);
}

// For any solo player: takes all of the P's fibers.
List<Fiber> take_all(Processor& processor);

// In the M's own context: does the P's chores, and looks everywhere but at other Ps.
Fiber* take_next(Machine& machine);

// Takes from the global queues, unless they have kept the P's own fibers waiting.
Fiber* take_global(Processor& processor);

// A preempted fiber has just left: lighter ones go first for a while.
void hold_hogs_back(Processor& processor);
inline void let_hogs_in(Processor& processor) { processor.turns.hogs_wait_until = 0; }

}  // namespace weft
