// Every way but the quickest is a tail call, so that the quickest needs no frame.
#include "interpose/exports/chaos.h"
#include "interpose/exports/plain_mutex.h"

namespace weft {
namespace {

[[gnu::noinline]] int lock_by_glibc(pthread_mutex_t* mutex) {
  return forward_for(mutex, libc.pthread_mutex_lock, mutex);
}

[[gnu::noinline]] int unlock_by_glibc(pthread_mutex_t* mutex) {
  return chaos_may_switch(forward_for(mutex, libc.pthread_mutex_unlock, mutex));
}

[[gnu::noinline]] int lock_contended(pthread_mutex_t* mutex) {
  PlainMutex(mutex).lock_contended();
  ++mutex->__data.__nusers;
  return 0;
}

[[gnu::noinline]] int wake_waiter(pthread_mutex_t* mutex) {
  wake_word(PlainMutex(mutex).futex().word, 1);
  return chaos_may_switch(0);
}

}  // namespace

WEFT_EXPORT(int, pthread_mutex_lock, (pthread_mutex_t * mutex)) {
  if (fiber_to_serve() == nullptr || !PlainMutex::is_plain(mutex)) [[unlikely]] {
    return lock_by_glibc(mutex);
  }
  if (!PlainMutex(mutex).try_lock()) return lock_contended(mutex);
  ++mutex->__data.__nusers;
  return 0;
}

WEFT_EXPORT(int, pthread_mutex_unlock, (pthread_mutex_t * mutex)) {
  if (fiber_to_serve() == nullptr || !PlainMutex::is_plain(mutex)) [[unlikely]] {
    return unlock_by_glibc(mutex);
  }
  --mutex->__data.__nusers;
  return PlainMutex(mutex).unlock() ? wake_waiter(mutex) : chaos_may_switch(0);
}

}  // namespace weft
