// Every way but the quickest is a tail call, so that the quickest needs no frame.
#include <cerrno>
#include <climits>

#include "interpose/exports/chaos.h"
#include "interpose/exports/plain_mutex.h"

namespace weft {
namespace {

[[gnu::noinline]] int lock_contended(pthread_mutex_t* mutex) {
  PlainMutex(mutex).lock_contended();
  ++mutex->__data.__nusers;
  return 0;
}

[[gnu::noinline]] int wake_waiter(pthread_mutex_t* mutex) {
  wake_word(PlainMutex(mutex).futex().word, 1);
  return chaos_may_switch(0);
}

[[gnu::always_inline]] inline int unlock_word(pthread_mutex_t* mutex) {
  --mutex->__data.__nusers;
  return PlainMutex(mutex).unlock() ? wake_waiter(mutex) : chaos_may_switch(0);
}

// A private recursive mutex is a plain one with a count. glibc's own code compares its owner with
// the id in the thread block.
bool serves_as_recursive(const pthread_mutex_t* mutex) {
  return fiber_to_serve() != nullptr &&
         (mutex->__data.__kind & ~kMutexNoElision) == PTHREAD_MUTEX_RECURSIVE;
}

[[gnu::noinline]] int lock_other_kind(pthread_mutex_t* mutex) {
  if (!serves_as_recursive(mutex)) return forward_for(mutex, libc.pthread_mutex_lock, mutex);
  __pthread_mutex_s& state = mutex->__data;
  if (std::atomic_ref(state.__owner).load(relaxed) == own_tid()) {
    if (state.__count == UINT_MAX) return EAGAIN;
    ++state.__count;
    return 0;
  }
  PlainMutex(mutex).lock_word();
  state.__count = 1;
  state.__owner = own_tid();
  ++state.__nusers;
  return 0;
}

[[gnu::noinline]] int unlock_other_kind(pthread_mutex_t* mutex) {
  if (!serves_as_recursive(mutex))
    return chaos_may_switch(forward_for(mutex, libc.pthread_mutex_unlock, mutex));
  if (std::atomic_ref(mutex->__data.__owner).load(relaxed) != own_tid()) return EPERM;
  return --mutex->__data.__count != 0 ? 0 : unlock_word(mutex);
}

}  // namespace

WEFT_EXPORT(int, pthread_mutex_lock, (pthread_mutex_t * mutex)) {
  if (fiber_to_serve() == nullptr || !PlainMutex::is_plain(mutex)) [[unlikely]] {
    return lock_other_kind(mutex);
  }
  if (!PlainMutex(mutex).try_lock()) return lock_contended(mutex);
  ++mutex->__data.__nusers;
  return 0;
}

WEFT_EXPORT(int, pthread_mutex_unlock, (pthread_mutex_t * mutex)) {
  if (fiber_to_serve() == nullptr || !PlainMutex::is_plain(mutex)) [[unlikely]] {
    return unlock_other_kind(mutex);
  }
  return unlock_word(mutex);
}

}  // namespace weft
