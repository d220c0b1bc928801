#include "interpose/mutex.h"

namespace weft {
namespace {

[[gnu::noinline]] void wake_successor(PlainMutex mutex) {
  Fiber& fiber = this_fiber();
  enter_weft(fiber);
  mutex.wake_one();
  leave_weft(fiber);
}

}  // namespace

[[gnu::noinline]] void PlainMutex::lock_contended() const {
  while (solo::exchange(*futex().word, kContended) != kFree) {
    Fiber* fiber = calling_fiber();
    if (fiber == nullptr) {  // a signal handler has forked
      sys::call(SYS_futex, futex().word, FUTEX_WAIT_PRIVATE, kContended, nullptr);
      continue;
    }
    enter_weft(*fiber);
    futex::wait(futex(), kContended);
    leave_weft(*fiber);
  }
}

WEFT_EXPORT(int, pthread_mutex_lock, (pthread_mutex_t * mutex)) {
  if (calling_fiber() == nullptr || !PlainMutex::is_plain(mutex)) {
    return forward_for(mutex, libc.pthread_mutex_lock, mutex);
  }
  PlainMutex(mutex).lock();
  ++mutex->__data.__nusers;
  return 0;
}

WEFT_EXPORT(int, pthread_mutex_unlock, (pthread_mutex_t * mutex)) {
  if (calling_fiber() == nullptr || !PlainMutex::is_plain(mutex)) {
    return forward_for(mutex, libc.pthread_mutex_unlock, mutex);
  }
  --mutex->__data.__nusers;
  if (PlainMutex(mutex).unlock()) wake_successor(PlainMutex(mutex));
  return 0;
}

}  // namespace weft
