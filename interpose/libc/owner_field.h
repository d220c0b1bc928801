// What the owner field of a plain mutex holds. glibc never reads it, but programs assert that it
// equals gettid(). That is a real tid once they have asked, and they may first ask under the mutex.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <tuple>

#include "interpose/arch/x86_64/glibc.h"
#include "interpose/libc/libc.h"
#include "shims/call/user_memory.h"

namespace weft {

class OwnerField {
 public:
  void set(pthread_mutex_t* mutex) {
    mutex->__data.__owner = own_tid() + told_less_glibcs_;
    latest_ = mutex;
  }

  // Inside weft. The latest mutex may be long gone, so it must still look like one that we hold.
  void note_told(int32_t tid) {
    if (own_tid() + told_less_glibcs_ == tid) return;
    told_less_glibcs_ = tid - own_tid();
    __pthread_mutex_s seen{};
    if (latest_ != nullptr && read_user(seen, &latest_->__data) && seen.__lock != 0 &&
        seen.__count == 0 && seen.__owner == own_tid() && seen.__nusers != 0 && is_plain(seen)) {
      std::ignore = write_user(&latest_->__data.__owner, tid);
    }
  }

  static bool is_plain(const __pthread_mutex_s& mutex) {
    const int kind = mutex.__kind & ~kMutexNoElision;
    return kind == PTHREAD_MUTEX_NORMAL || kind == PTHREAD_MUTEX_ADAPTIVE_NP;
  }

 private:
  int32_t told_less_glibcs_ = 0;
  pthread_mutex_t* latest_ = nullptr;
};

// Activation resets the main thread's, which may be a copy of any thread's of the parent.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local OwnerField owner_field;

}  // namespace weft
