#include "interpose/libc/former_ids.h"

#include <cstdarg>

#include <utility>
#include "interpose/arch/x86_64/glibc.h"
#include "interpose/libc/divert.h"
#include "interpose/libc/libc.h"
#include "shims/kernel_state/real_tids.h"
#include "shims/thread/identity.h"
#include "shims/withdrawal/former.h"

#define FOR_EACH_OWNER_CHECK(ROW) \
  ROW(pthread_mutex_lock)         \
  ROW(pthread_mutex_trylock)      \
  ROW(pthread_mutex_timedlock)    \
  ROW(pthread_mutex_clocklock)    \
  ROW(pthread_mutex_unlock)       \
  ROW(pthread_cond_wait)          \
  ROW(pthread_cond_timedwait) ROW(pthread_cond_clockwait) ROW(pthread_rwlock_unlock)

#define ROW(name) extern "C" decltype(name) weft_export_##name;
FOR_EACH_OWNER_CHECK(ROW)
#undef ROW

namespace weft {
namespace {

constinit decltype(&::syscall) next_syscall = nullptr;

// A forked child has its parent's word, but is a new thread.
Fiber* former_self() {
  Fiber* thread = former::find(0);
  return thread != nullptr && thread->home()->tid() == own_tid() ? thread : nullptr;
}

long call_with_real_tids(long number, ...) noexcept {  // NOLINT(cert-dcl50-cpp)
  if (const int32_t made_up = number == SYS_gettid ? own_made_up_tid() : 0) return made_up;
  SystemCall call{number};
  va_list words;
  va_start(words, number);
  for (long& word : call.args) word = va_arg(words, long);
  va_end(words);
  const auto [a, b, c, d, e, f] = with_tids(call, former::tid_for).args;
  return next_syscall(number, a, b, c, d, e, f);
}

}  // namespace

void rename_owner_of(pthread_mutex_t* mutex) {
  former::rename_owner(reinterpret_cast<uint32_t*>(&mutex->__data.__owner));
  if ((mutex->__data.__kind & (kMutexRobust | kMutexInherits)) != 0) {
    former::rename_owner(reinterpret_cast<uint32_t*>(&mutex->__data.__lock));
  }
}

void rename_owner_of(pthread_rwlock_t* lock) {
  former::rename_owner(reinterpret_cast<uint32_t*>(&lock->__data.__cur_writer));
}

int32_t own_made_up_tid() {
  Fiber* thread = threads_were_given_back() ? former_self() : nullptr;
  return thread != nullptr && real_tids::has_made_up_tid(*thread) ? thread->id() : 0;
}

Nanos own_earlier_cpu_time() {
  const Fiber* thread = report::has_withdrawn() ? former_self() : nullptr;
  return thread != nullptr ? former::earlier_cpu_time(*thread) : 0;
}

int read_former_threads_clock(clockid_t clock, timespec* time) {
  const CpuClock named = clock < 0 ? CpuClock::from(clock) : CpuClock{0, 0};
  const Fiber* other = named.owner != 0 ? former::find(named.owner) : nullptr;
  if (other != nullptr) clock = CpuClock{other->home()->tid(), named.kind}.id();
  const Nanos earlier = named.owner == 0   ? own_earlier_cpu_time()
                        : other != nullptr ? former::earlier_cpu_time(*other)
                                           : 0;
  if (libc.clock_gettime(clock, time) != 0) return -1;
  *time = to_timespec(to_nanos(*time) + earlier);
  return 0;
}

void catch_old_ids() {
#define ROW(name) divert(libc.name, weft_export_##name);
  FOR_EACH_OWNER_CHECK(ROW)
#undef ROW
  if (fibers.find_if(real_tids::has_made_up_tid) != nullptr)
    next_syscall = std::exchange(libc.syscall, call_with_real_tids);
}

}  // namespace weft
