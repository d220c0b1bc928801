// Private semaphores. The layout and the protocol are glibc's, so its other functions still work.
#include <climits>

#include "interpose/exports/cancel.h"
#include "interpose/exports/chaos.h"
#include "interpose/exports/word.h"

namespace weft {
namespace {

constexpr uint64_t kOneWaiter = 1UL << 32;

struct Semaphore {
  solo::Atomic<uint64_t> state;  // waiters in the high half; the value, a futex, in the low half
  int shared;

  futex::Futex futex() { return {reinterpret_cast<uint32_t*>(&state), false}; }

  // Takes one from the value, and `waiters` from the count of waiters. False if the value is 0.
  bool try_take(uint64_t waiters) {
    uint64_t seen = state.load(relaxed);
    while (static_cast<uint32_t>(seen) != 0) {
      if (state.compare_exchange_strong(seen, seen - 1 - waiters * kOneWaiter)) return true;
    }
    return false;
  }
};

Semaphore& semaphore_at(sem_t* address) { return *reinterpret_cast<Semaphore*>(address); }

// Runs inside weft. False if interrupted. Either way the fiber is no longer counted as a waiter,
// so a handler that never returns leaves nothing to undo.
bool wait_and_take(Fiber& fiber, Semaphore& semaphore, CancellationPoint cancelled) {
  const futex::Futex futex = semaphore.futex();
  semaphore.state.fetch_add(kOneWaiter);
  while (!semaphore.try_take(1)) {
    wait_table::Waiter waiter(fiber, futex.key());
    if (join(waiter, futex.word, 0) != 0) continue;
    if (await(waiter, cancelled, WaitReason::semaphore, &semaphore) != Wake::ready) {
      semaphore.state.fetch_add(-kOneWaiter);
      return false;
    }
  }
  return true;
}

int fail_with(int error) {
  errno = error;
  return -1;
}

}  // namespace

WEFT_EXPORT(int, sem_wait, (sem_t * address)) {
  Semaphore& semaphore = semaphore_at(address);
  for (;;) {
    Fiber* fiber = calling_fiber();
    if (fiber == nullptr || semaphore.shared != 0) return libc.sem_wait(address);
    const CancellationPoint cancelled(*fiber);
    if (semaphore.try_take(0)) return 0;
    const Task& task = task_of(*fiber);
    enter_weft(*fiber);
    const bool taken = wait_and_take(*fiber, semaphore, cancelled);
    const auto handlers_before = task.handlers_run;
    leave_weft(*fiber);
    if (taken) return 0;
    if (task.handlers_run != handlers_before && !task.last_handler_restarts) {
      return fail_with(EINTR);
    }
  }
}

WEFT_EXPORT(int, sem_post, (sem_t * address)) {
  Semaphore& semaphore = semaphore_at(address);
  if (calling_fiber() == nullptr || semaphore.shared != 0) return libc.sem_post(address);
  uint64_t seen = semaphore.state.load(relaxed);
  do {
    if (static_cast<uint32_t>(seen) == SEM_VALUE_MAX) return fail_with(EOVERFLOW);
  } while (!semaphore.state.compare_exchange_strong(seen, seen + 1));
  if (seen >= kOneWaiter) wake_word(semaphore.futex().word, 1);
  return chaos_may_switch(0);
}

}  // namespace weft
