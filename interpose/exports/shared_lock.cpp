#include "interpose/exports/shared_lock.h"

#include "core/sched/binding.h"
#include "core/threads/homes.h"
#include "interpose/exports/cancellation_point.h"
#include "interpose/exports/chaos.h"
#include "shims/futex/robust_list.h"
#include "shims/kernel_state/kinds.h"

namespace weft {
namespace {

// After a withdrawal, the home's tid is the thread's for good.
void restore_tid(void* tid) {
  inside_weft([tid, &word = own_tid()] { word = *static_cast<int32_t*>(tid); });
}

// A rwlock records only its writer. A fiber with no home cannot be that, so readers need none.
template <class Function, class... Args>
int forward_rwlock(bool writes, Function function, pthread_rwlock_t* lock, Args... args) {
  if (threads_were_given_back()) [[unlikely]] {
    rename_owner_of(lock);
  }
  if (lock->__data.__shared == 0 || !is_shared_by_fibers(lock)) return function(lock, args...);
  return call_with_real_tid({.exists = writes}, function, lock, args...);
}

}  // namespace

RealTid::RealTid(HomeNeeds needs) {
  const Machine* home = nullptr;
  inside_weft([&] {
    Fiber& fiber = this_fiber();
    if (needs.bound) bind(fiber, kernel_state::kInheritingLock, "shared_lock");
    if (needs.robust) robust::show_to_kernel(fiber);
    if (needs.exists || fiber.home() != nullptr)
      home = homes::ensure(fiber, kernel_state::kRealTid);
  });
  if (home == nullptr) return;
  own_ = own_tid();
  _pthread_cleanup_push(&cleanup_, restore_tid, &own_);
  own_tid() = home->tid();
}

RealTid::~RealTid() {
  if (own_ != 0) _pthread_cleanup_pop(&cleanup_, 1);
}

WEFT_EXPORT(int, pthread_mutex_trylock, (pthread_mutex_t * mutex)) {
  return forward_for(mutex, libc.pthread_mutex_trylock, mutex);
}

WEFT_EXPORT(int, pthread_mutex_timedlock, (pthread_mutex_t * mutex, const timespec* until)) {
  return forward_for(mutex, libc.pthread_mutex_timedlock, mutex, until);
}

WEFT_EXPORT(int, pthread_mutex_clocklock,
            (pthread_mutex_t * mutex, clockid_t clock, const timespec* until)) {
  return forward_for(mutex, libc.pthread_mutex_clocklock, mutex, clock, until);
}

WEFT_EXPORT(int, pthread_rwlock_rdlock, (pthread_rwlock_t * lock)) {
  return forward_rwlock(false, libc.pthread_rwlock_rdlock, lock);
}

WEFT_EXPORT(int, pthread_rwlock_timedrdlock, (pthread_rwlock_t * lock, const timespec* until)) {
  return forward_rwlock(false, libc.pthread_rwlock_timedrdlock, lock, until);
}

WEFT_EXPORT(int, pthread_rwlock_clockrdlock,
            (pthread_rwlock_t * lock, clockid_t clock, const timespec* until)) {
  return forward_rwlock(false, libc.pthread_rwlock_clockrdlock, lock, clock, until);
}

WEFT_EXPORT(int, pthread_rwlock_wrlock, (pthread_rwlock_t * lock)) {
  return forward_rwlock(true, libc.pthread_rwlock_wrlock, lock);
}

WEFT_EXPORT(int, pthread_rwlock_trywrlock, (pthread_rwlock_t * lock)) {
  return forward_rwlock(true, libc.pthread_rwlock_trywrlock, lock);
}

WEFT_EXPORT(int, pthread_rwlock_timedwrlock, (pthread_rwlock_t * lock, const timespec* until)) {
  return forward_rwlock(true, libc.pthread_rwlock_timedwrlock, lock, until);
}

WEFT_EXPORT(int, pthread_rwlock_clockwrlock,
            (pthread_rwlock_t * lock, clockid_t clock, const timespec* until)) {
  return forward_rwlock(true, libc.pthread_rwlock_clockwrlock, lock, clock, until);
}

WEFT_EXPORT(int, pthread_rwlock_unlock, (pthread_rwlock_t * lock)) {
  return chaos_may_switch(forward_rwlock(false, libc.pthread_rwlock_unlock, lock));
}

}  // namespace weft
