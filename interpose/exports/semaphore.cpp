// Private semaphores. The layout and the protocol are glibc's, so its other functions still work.
#include <climits>

#include "interpose/exports/cancellation_point.h"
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

// Counts the caller as a waiter for a scope, which cancellation or a handler's longjmp may end.
// The count is changed outside weft, as its page may fault.
class Waiting {
 public:
  explicit Waiting(Semaphore& semaphore) {
    semaphore.state.fetch_add(kOneWaiter);
    _pthread_cleanup_push(&cleanup_, uncount, &semaphore);
  }
  ~Waiting() { _pthread_cleanup_pop(&cleanup_, is_counted_ ? 1 : 0); }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

  void note_uncounted() { is_counted_ = false; }

 private:
  // The wake that this waiter has taken may have been the only one for a post.
  static void uncount(void* address) {
    auto& semaphore = *static_cast<Semaphore*>(address);
    const uint64_t left = semaphore.state.fetch_add(-kOneWaiter) - kOneWaiter;
    if (left >= kOneWaiter && static_cast<uint32_t>(left) != 0)
      wake_word(semaphore.futex().word, 1);
  }

  _pthread_cleanup_buffer cleanup_;
  bool is_counted_ = true;
};

// `interrupted` is by a handler without SA_RESTART.
enum class End : uint8_t { woken, interrupted, door_closed };

End wait_for_post(Fiber& fiber, Semaphore& semaphore, Cancellation cancellation) {
  if (!enter_weft(fiber)) return End::door_closed;
  const HandlerCount& handlers = task_of(fiber).signals.handlers;
  const HandlerCount before = handlers;
  wait_table::Waiter waiter(fiber, semaphore.futex().key());
  const bool interrupted =
      join(waiter, semaphore.futex().word, 0) == 0 &&
      await(waiter, WaitReason::semaphore, &semaphore, {}, cancellation) != Wake::ready;
  leave_weft(fiber);
  return interrupted && handlers.interrupts_since(before) ? End::interrupted : End::woken;
}

int fail_with(int error) {
  errno = error;
  return -1;
}

}  // namespace

WEFT_EXPORT(int, sem_wait, (sem_t * address)) {
  Semaphore& semaphore = semaphore_at(address);
  Fiber* fiber = fiber_to_serve();
  if (fiber == nullptr || semaphore.shared != 0) return libc.sem_wait(address);
  Cancellation cancellation = test_cancellation(*fiber);
  if (semaphore.try_take(0)) return 0;
  End end = End::woken;
  {
    Waiting waiting(semaphore);
    while ((end = wait_for_post(*fiber, semaphore, cancellation)) == End::woken) {
      if (semaphore.try_take(1)) {
        waiting.note_uncounted();
        return 0;
      }
      cancellation = test_cancellation(*fiber);
    }
  }
  return end == End::interrupted ? fail_with(EINTR) : libc.sem_wait(address);
}

WEFT_EXPORT(int, sem_post, (sem_t * address)) {
  Semaphore& semaphore = semaphore_at(address);
  if (fiber_to_serve() == nullptr || semaphore.shared != 0) return libc.sem_post(address);
  uint64_t seen = semaphore.state.load(relaxed);
  do {
    if (static_cast<uint32_t>(seen) == SEM_VALUE_MAX) return fail_with(EOVERFLOW);
  } while (!semaphore.state.compare_exchange_strong(seen, seen + 1));
  if (seen >= kOneWaiter) wake_word(semaphore.futex().word, 1);
  return chaos_may_switch(0);
}

}  // namespace weft
