// Condition variables.
//
// A fiber that waits on a private cond with a plain mutex waits in the table, under the cond's
// address, and leaves no trace in the cond. So a signal with no waiter takes no lock, and the cond
// may be destroyed as soon as its waiters are woken. Every other wait is glibc's, and a signal goes
// on to glibc if the cond counts such waiters.
//
// No lost wakeups: a waiter joins the table before it unlocks the mutex, and a signaller that must
// reach it has locked that mutex since.
#include "core/sched/wake.h"
#include "interpose/exports/cancellation_point.h"
#include "interpose/exports/chaos.h"
#include "interpose/exports/plain_mutex.h"
#include "interpose/libc/cond_flags.h"
#include "interpose/libc/former_ids.h"

namespace weft {
namespace {

using wait_table::LockedBucket;
using wait_table::Waiter;

wait_table::Key key_of(const pthread_cond_t* cond) {
  return key_of(cond, wait_table::KeyKind::cond);
}

// The fiber that is to wait in the table, or null if the wait is glibc's.
Fiber* waiter_for(pthread_cond_t* cond, const pthread_mutex_t* mutex) {
  Fiber* fiber = fiber_to_serve();
  return fiber != nullptr && !CondFlags(cond).is_shared() && PlainMutex::is_plain(mutex) ? fiber
                                                                                         : nullptr;
}

void relock(void* mutex) { PlainMutex(static_cast<pthread_mutex_t*>(mutex)).lock(); }

// A waiter that weft's withdrawal has found cannot join glibc's without missing a signal. So it
// goes on watching its bucket, from outside weft. Returns 0 or ETIMEDOUT.
int watch_in_kernel(wait_table::Bucket& bucket, uint32_t misses, Deadline deadline) {
  int type = 0;
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS,
                        &type);  // NOLINT(cert-pos47-c): as glibc's wait does
  long result = 0;
  while (result != -ETIMEDOUT && std::atomic_ref(*bucket.word_of_misses()).load() == misses) {
    result = sleep_on_word(bucket.word_of_misses(), misses, deadline);
  }
  pthread_setcanceltype(type, &type);
  return result == -ETIMEDOUT ? ETIMEDOUT : 0;
}

// For a signal that weft has not served. Returns 0.
int wake_watchers(const pthread_cond_t* cond) {
  if (!threads_were_given_back()) return 0;
  wait_table::Bucket& bucket = bucket_of(key_of(cond));
  if (bucket.count_last_miss()) wake_word_sleepers(bucket.word_of_misses(), INT_MAX);
  return 0;
}

// Lets signal handlers and cancellation act, with the waiter out of the table in case they never
// return. Starts inside weft; if it returns true it ends there, with the waiter in the table again.
// False if a wake may have been missed meanwhile, or the wait has ended with `result`.
[[gnu::noinline]] bool step_out(Waiter& waiter, pthread_mutex_t* mutex, uint32_t misses,
                                Cancellation& cancellation, Deadline deadline, int& result) {
  Fiber& fiber = *waiter.fiber;
  _pthread_cleanup_buffer cleanup{};
  _pthread_cleanup_push(&cleanup, relock, mutex);  // only links the buffer, so weft may call it
  leave_weft(fiber);
  cancellation = test_cancellation(fiber);
  const bool is_back = enter_weft(fiber);
  if (!is_back && threads_were_given_back()) {
    result = watch_in_kernel(bucket_of(waiter.key.load(relaxed)), misses, deadline);
  }
  _pthread_cleanup_pop(&cleanup, 0);
  if (!is_back) return false;
  {
    const LockedBucket bucket(bucket_of(waiter.key.load(relaxed)));
    if (bucket->misses() == misses) {
      bucket->add(waiter);
      return true;
    }
  }
  leave_weft(fiber);
  return false;
}

// Takes the waiter out of the table and starts to watch for the wakes that it misses. False if it
// was woken first.
bool leave_and_watch(Waiter& waiter, uint32_t& misses) {
  const LockedBucket bucket(bucket_of(waiter.key.load(relaxed)));
  if (waiter.is_woken()) return false;
  bucket->remove(waiter);
  bucket->watch();
  misses = bucket->misses();
  return true;
}

// For a waiter that has joined the table, and could not unlock the mutex for a fault. Leaves weft,
// and has the program's handler serve the fault. False if the waiter has been woken meanwhile.
[[gnu::noinline]] bool step_out_for_fault(Waiter& waiter, PlainMutex mutex) {
  const bool waits_on = leave(waiter);
  leave_weft(*waiter.fiber);
  mutex.touch();
  return waits_on;
}

// Like glibc's, it goes on counting in the mutex's __nusers.
int wait(Fiber& fiber, pthread_cond_t* cond, pthread_mutex_t* mutex, Deadline deadline) {
  Cancellation cancellation = test_cancellation(fiber);
  const PlainMutex plain(mutex);
  Waiter waiter(fiber, key_of(cond));
  for (;;) {
    if (!enter_weft(fiber)) return 0;
    LockedBucket(bucket_of(key_of(cond)))->add(waiter);
    if (plain.try_unlock_inside_weft()) break;
    if (!step_out_for_fault(waiter, plain)) return 0;
  }

  int result = 0;
  for (;;) {
    const Wake wake = wait_until([&] { return waiter.is_woken(); }, WaitReason::cond, cond,
                                 deadline, cancellation);
    uint32_t misses = 0;
    if (wake == Wake::timed_out) {
      if (leave(waiter)) result = ETIMEDOUT;
    } else if (wake == Wake::interrupted && leave_and_watch(waiter, misses)) {
      if (step_out(waiter, mutex, misses, cancellation, deadline, result)) continue;
      break;
    }
    leave_weft(fiber);
    break;
  }
  plain.lock();
  return result;
}

int wait_until_time(Fiber& fiber, pthread_cond_t* cond, pthread_mutex_t* mutex, clockid_t clock,
                    const timespec& time) {
  if (time.tv_nsec < 0 || time.tv_nsec >= kSecond) return EINVAL;
  if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) return EINVAL;
  return wait(fiber, cond, mutex, {time.tv_sec < 0 ? 0 : to_nanos(time), clock});
}

// Returns how many it woke.
[[gnu::noinline]] int wake_in_bucket(const pthread_cond_t* cond, int limit) {
  int count = -1;
  inside_weft([&count, cond, limit]() __attribute__((always_inline)) {
    Wakes woken;
    {
      const LockedBucket bucket(bucket_of(key_of(cond)));
      count = bucket->wake(key_of(cond), limit, wait_table::kAnyBit, woken);
      if (count < limit) bucket->count_miss();
    }
    woken.deliver();
  });
  if (count < 0) [[unlikely]] {
    wait_table::cond_wake_is_owed = true;
    count = 0;
  }
  if (count == 0) wake_watchers(cond);  // weft may have withdrawn since the caller looked
  return chaos_may_switch(count);
}

int wake_in_table(const pthread_cond_t* cond, int limit) {
  return bucket_of(key_of(cond)).is_idle() ? 0 : wake_in_bucket(cond, limit);
}

}  // namespace

WEFT_EXPORT(int, pthread_cond_wait, (pthread_cond_t * cond, pthread_mutex_t* mutex)) {
  Fiber* fiber = waiter_for(cond, mutex);
  if (fiber == nullptr) return forward_for(mutex, libc.pthread_cond_wait, cond, mutex);
  return wait(*fiber, cond, mutex, {});
}

WEFT_EXPORT(int, pthread_cond_timedwait,
            (pthread_cond_t * cond, pthread_mutex_t* mutex, const timespec* until)) {
  Fiber* fiber = waiter_for(cond, mutex);
  if (fiber == nullptr) return forward_for(mutex, libc.pthread_cond_timedwait, cond, mutex, until);
  return wait_until_time(*fiber, cond, mutex, CondFlags(cond).clock(), *until);
}

WEFT_EXPORT(int, pthread_cond_clockwait,
            (pthread_cond_t * cond, pthread_mutex_t* mutex, clockid_t clock,
             const timespec* until)) {
  Fiber* fiber = waiter_for(cond, mutex);
  if (fiber == nullptr) {
    return forward_for(mutex, libc.pthread_cond_clockwait, cond, mutex, clock, until);
  }
  return wait_until_time(*fiber, cond, mutex, clock, *until);
}

// Both read the cond before any wake, after which it may be gone.
WEFT_EXPORT(int, pthread_cond_signal, (pthread_cond_t * cond)) {
  if (!is_active() || locks_are_wrapped)
    return wake_watchers(cond) + libc.pthread_cond_signal(cond);
  const bool glibc_has_waiters = CondFlags(cond).has_waiters();
  if (wake_in_table(cond, 1) > 0 || !glibc_has_waiters) return 0;
  return libc.pthread_cond_signal(cond);
}

WEFT_EXPORT(int, pthread_cond_broadcast, (pthread_cond_t * cond)) {
  if (!is_active() || locks_are_wrapped)
    return wake_watchers(cond) + libc.pthread_cond_broadcast(cond);
  if (CondFlags(cond).has_waiters()) libc.pthread_cond_broadcast(cond);
  wake_in_table(cond, wait_table::kEveryone);
  return 0;
}

}  // namespace weft
