#include "interpose/libc/former_ids.h"

#include <cstdarg>

#include <csignal>
#include <utility>
#include "interpose/arch/x86_64/glibc.h"
#include "interpose/libc/divert.h"
#include "interpose/libc/libc.h"
#include "interpose/objects/symbols.h"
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

long own_known_tid() {
  Fiber* thread = former_self();
  return thread != nullptr && real_tids::has_made_up_tid(*thread) ? thread->id()
                                                                  : next_syscall(SYS_gettid);
}

long call_with_real_tids(long number, ...) noexcept {  // NOLINT(cert-dcl50-cpp)
  if (number == SYS_gettid) return own_known_tid();
  SystemCall call{number};
  va_list words;
  va_start(words, number);
  for (long& word : call.args) word = va_arg(words, long);
  va_end(words);
  const auto [a, b, c, d, e, f] = with_tids(call, former::tid_for).args;
  return next_syscall(number, a, b, c, d, e, f);
}

int signal_by_known_tid(pid_t process, pid_t tid, int signal) noexcept {
  return static_cast<int>(call_with_real_tids(SYS_tgkill, process, tid, signal));
}

void translate_made_up_tids() {
  next_syscall = std::exchange(libc.syscall, call_with_real_tids);
  auto* get = WEFT_GLIBCS(gettid);
  auto* signal = WEFT_GLIBCS(tgkill);
  divert(get, own_known_tid);
  divert(signal, signal_by_known_tid);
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
  if (fibers.find_if(real_tids::has_made_up_tid) != nullptr) translate_made_up_tids();
}

}  // namespace weft
