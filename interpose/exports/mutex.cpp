
#include "interpose/exports/chaos.h"
#include "interpose/exports/plain_mutex.h"

namespace weft {

WEFT_EXPORT(int, pthread_mutex_lock, (pthread_mutex_t * mutex)) {
  if (fiber_to_serve() == nullptr || !PlainMutex::is_plain(mutex)) {
    return forward_for(mutex, libc.pthread_mutex_lock, mutex);
  }
  PlainMutex(mutex).lock();
  ++mutex->__data.__nusers;
  return 0;
}

WEFT_EXPORT(int, pthread_mutex_unlock, (pthread_mutex_t * mutex)) {
  if (fiber_to_serve() == nullptr || !PlainMutex::is_plain(mutex)) {
    return chaos_may_switch(forward_for(mutex, libc.pthread_mutex_unlock, mutex));
  }
  --mutex->__data.__nusers;
  if (PlainMutex(mutex).unlock()) wake_word(PlainMutex(mutex).futex().word, 1);
  return chaos_may_switch(0);
}

}  // namespace weft
