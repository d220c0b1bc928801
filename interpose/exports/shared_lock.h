// Locks that record their owner's tid and that another process can reach.
//
// Fiber ids repeat across processes, and the kernel does not know them. So while glibc works on
// such a lock, the thread block holds the real tid of the fiber's home.
#pragma once

#include "interpose/arch/x86_64/glibc.h"
#include "interpose/exports/door.h"
#include "interpose/libc/former_ids.h"
#include "interpose/libc/libc.h"
#include "shims/memory/shared_memory.h"

namespace weft {

// What a call needs of the fiber's home.
struct HomeNeeds {
  bool exists = false;  // the call may record the tid, and not just compare it
  bool robust = false;
  bool bound = false;
};

// Lends the thread block its home's tid for a scope, which cancellation may unwind.
class RealTid {
 public:
  explicit RealTid(HomeNeeds needs);
  ~RealTid();
  RealTid(const RealTid&) = delete;
  RealTid& operator=(const RealTid&) = delete;

 private:
  _pthread_cleanup_buffer cleanup_{};
  int32_t own_ = 0;  // 0 if nothing was lent
};

template <class Function, class... Args>
[[gnu::noinline]] int call_with_real_tid(HomeNeeds needs, Function function, Args... args) {
  const RealTid tid(needs);
  return function(args...);
}

inline bool is_shared_by_fibers(const void* lock) {
  return is_active() && shared_memory::contains(lock);
}

// Calls a libc function that locks or unlocks `mutex`.
template <class Function, class... Args>
int forward_for(pthread_mutex_t* mutex, Function function, Args... args) {
  if (threads_were_given_back()) [[unlikely]] {
    rename_owner_of(mutex);
  }
  const int kind = mutex->__data.__kind;
  if ((kind & kMutexShared) == 0) return function(args...);
  const int type = kind & kMutexType;
  const HomeNeeds needs{true, (kind & kMutexRobust) != 0, (kind & kMutexInherits) != 0};
  const bool checks_owner = type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK ||
                            needs.robust || needs.bound;
  if (!checks_owner || !is_shared_by_fibers(mutex)) return function(args...);
  return call_with_real_tid(needs, function, args...);
}

}  // namespace weft
