#include <algorithm>

#include "interpose/exports/cancel.h"
#include "interpose/exports/chaos.h"
#include "interpose/exports/cond.h"
#include "interpose/exports/mutex.h"

namespace weft {
namespace {

using wait_table::LockedBucket;
using wait_table::Waiter;

// glibc's __wrefs. It moved in 2.41.
constexpr uint32_t kShared = 1;
constexpr uint32_t kMonotonic = 2;
constexpr uint32_t kOneWaiter = 8;
constinit size_t flags_index = 0;

std::span<uint32_t> words_of(pthread_cond_t* cond) {
  return {reinterpret_cast<uint32_t*>(cond), sizeof(pthread_cond_t) / sizeof(uint32_t)};
}

uint32_t flags_of(pthread_cond_t* cond) {
  return std::atomic_ref(words_of(cond)[flags_index]).load(relaxed);
}

wait_table::Key key_of(const pthread_cond_t* cond) { return key_of(cond, wait_table::Kind::cond); }

bool waits_in_table(pthread_cond_t* cond, const pthread_mutex_t* mutex) {
  return calling_fiber() != nullptr && (flags_of(cond) & kShared) == 0 &&
         PlainMutex::is_plain(mutex);
}

void relock(void* mutex) { PlainMutex(static_cast<pthread_mutex_t*>(mutex)).lock(); }

// Lets signal handlers and cancellation act, with the waiter out of the table in case they never
// return. Starts inside weft; if it returns true it ends there, with the waiter in the table again.
// False if a wake may have been missed meanwhile.
[[gnu::noinline]] bool step_out(Waiter& waiter, pthread_mutex_t* mutex, uint32_t misses,
                                CancellationPoint& cancelled) {
  Fiber& fiber = *waiter.fiber;
  _pthread_cleanup_buffer cleanup{};
  _pthread_cleanup_push(&cleanup, relock, mutex);  // only links the buffer, so weft may call it
  leave_weft(fiber);
  const bool has_forked = calling_fiber() != &fiber;
  if (!has_forked) cancelled = CancellationPoint(fiber);
  _pthread_cleanup_pop(&cleanup, 0);
  if (has_forked) return false;

  enter_weft(fiber);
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
bool withdraw_and_watch(Waiter& waiter, uint32_t& misses) {
  const LockedBucket bucket(bucket_of(waiter.key.load(relaxed)));
  if (waiter.is_woken()) return false;
  bucket->remove(waiter);
  bucket->watch();
  misses = bucket->misses();
  return true;
}

// Like glibc's, it goes on counting in the mutex's __nusers.
int wait(pthread_cond_t* cond, pthread_mutex_t* mutex, Deadline deadline) {
  Fiber& fiber = this_fiber();
  CancellationPoint cancelled(fiber);
  const PlainMutex plain(mutex);
  Waiter waiter(fiber, key_of(cond));
  enter_weft(fiber);
  LockedBucket(bucket_of(key_of(cond)))->add(waiter);
  if (plain.unlock()) plain.wake_one();

  int result = 0;
  for (;;) {
    const Wake wake = wait_until([&] { return waiter.is_woken() || cancelled(); }, WaitReason::cond,
                                 cond, deadline);
    uint32_t misses = 0;
    if (wake == Wake::timed_out) {
      if (withdraw(waiter)) result = ETIMEDOUT;
    } else if (!waiter.is_woken() && withdraw_and_watch(waiter, misses)) {
      if (step_out(waiter, mutex, misses, cancelled)) continue;
      break;
    }
    leave_weft(fiber);
    break;
  }
  plain.lock();
  return result;
}

int wait_until_time(pthread_cond_t* cond, pthread_mutex_t* mutex, clockid_t clock,
                    const timespec& time) {
  if (time.tv_nsec < 0 || time.tv_nsec >= kSecond) return EINVAL;
  if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) return EINVAL;
  return wait(cond, mutex, {time.tv_sec < 0 ? 0 : to_nanos(time), clock});
}

// Returns how many it woke.
[[gnu::noinline]] int wake_in_bucket(const pthread_cond_t* cond, int limit) {
  Fiber& fiber = this_fiber();
  List<Fiber> woken;
  int count = 0;
  enter_weft(fiber);
  {
    const LockedBucket bucket(bucket_of(key_of(cond)));
    count = bucket->wake(key_of(cond), limit, wait_table::kAnyBit, woken);
    if (count < limit) bucket->count_miss();
  }
  if (!woken.empty()) make_runnable(woken);
  leave_weft(fiber);
  return chaos_may_switch(count);
}

int wake_in_table(const pthread_cond_t* cond, int limit) {
  return bucket_of(key_of(cond)).is_idle() ? 0 : wake_in_bucket(cond, limit);
}

}  // namespace

bool learn_cond_layout() {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_t cond{};
  pthread_cond_init(&cond, &attributes);
  const std::span<uint32_t> words = words_of(&cond);
  flags_index = std::ranges::find(words, kShared | kMonotonic) - words.begin();
  return flags_index < words.size();
}

WEFT_EXPORT(int, pthread_cond_wait, (pthread_cond_t * cond, pthread_mutex_t* mutex)) {
  if (!waits_in_table(cond, mutex)) return forward_for(mutex, libc.pthread_cond_wait, cond, mutex);
  return wait(cond, mutex, {});
}

WEFT_EXPORT(int, pthread_cond_timedwait,
            (pthread_cond_t * cond, pthread_mutex_t* mutex, const timespec* until)) {
  if (!waits_in_table(cond, mutex)) {
    return forward_for(mutex, libc.pthread_cond_timedwait, cond, mutex, until);
  }
  const clockid_t clock = (flags_of(cond) & kMonotonic) != 0 ? CLOCK_MONOTONIC : CLOCK_REALTIME;
  return wait_until_time(cond, mutex, clock, *until);
}

WEFT_EXPORT(int, pthread_cond_clockwait,
            (pthread_cond_t * cond, pthread_mutex_t* mutex, clockid_t clock,
             const timespec* until)) {
  if (!waits_in_table(cond, mutex)) {
    return forward_for(mutex, libc.pthread_cond_clockwait, cond, mutex, clock, until);
  }
  return wait_until_time(cond, mutex, clock, *until);
}

// Both read the cond before any wake, after which it may be gone.
WEFT_EXPORT(int, pthread_cond_signal, (pthread_cond_t * cond)) {
  if (calling_fiber() == nullptr) return libc.pthread_cond_signal(cond);
  const bool glibc_has_waiters = flags_of(cond) >= kOneWaiter;
  if (wake_in_table(cond, 1) > 0 || !glibc_has_waiters) return 0;
  return libc.pthread_cond_signal(cond);
}

WEFT_EXPORT(int, pthread_cond_broadcast, (pthread_cond_t * cond)) {
  if (calling_fiber() == nullptr) return libc.pthread_cond_broadcast(cond);
  if (flags_of(cond) >= kOneWaiter) libc.pthread_cond_broadcast(cond);
  wake_in_table(cond, wait_table::kEveryone);
  return 0;
}

}  // namespace weft
