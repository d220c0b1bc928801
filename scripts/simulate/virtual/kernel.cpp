// The model's side of world.h, and the system calls that the scheduler makes.
#include <linux/membarrier.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include <map>
#include <string>

#include "core/arch/x86_64/start_thread.h"
#include "scripts/simulate/virtual/caches.h"
#include "scripts/simulate/virtual/files.h"
#include "scripts/simulate/virtual/threads.h"

namespace weft::simulation {
namespace {

constexpr Nanos kPause = 30;
constexpr Nanos kClockRead = 20;
constexpr Nanos kTimerSlack = 50 * kMicrosecond;

uint32_t all_cores = 0;
int32_t pid = 0;
std::multimap<long, Thread*> futex_waiters;

template <class T>
T* pointer(long word) {
  return reinterpret_cast<T*>(word);
}

Nanos time_at(long address) {
  return address != 0 ? to_nanos(*pointer<timespec>(address)) : kNever;
}

// What the library's handler of SIGURG does first. The exit does the rest.
void deliver_kick() {
  if (std::exchange(current->is_kicked, false)) current->machine->call.accept_kick();
}

long kick(int32_t tid) {
  Thread* thread = threads::find(tid);
  if (thread == nullptr) return -ESRCH;
  current->clock += costs.wake;
  thread->is_kicked = true;
  threads::interrupt(*thread);
  return 0;
}

long futex(const SystemCall& call) {
  const auto [word, operation, value, deadline, unused, bits] = call.args;
  if (operation == FUTEX_WAKE_PRIVATE) {
    long count = 0;
    for (auto [each, end] = futex_waiters.equal_range(word); each != end && count < value; ++each) {
      count += threads::wake(*each->second) ? 1 : 0;
    }
    return count;
  }
  if (*pointer<uint32_t>(word) != static_cast<uint32_t>(value)) return -EAGAIN;
  const auto entry = futex_waiters.emplace(word, current);
  const bool is_woken = threads::block(time_at(deadline));
  futex_waiters.erase(entry);
  return is_woken ? 0 : -ETIMEDOUT;
}

Nanos read_clock(clockid_t clock) {
  if (clock == CLOCK_PROCESS_CPUTIME_ID) return threads::cpu_time_of_all();
  if (clock >= 0) return current->clock;
  const Thread* thread = threads::find(CpuClock::from(clock).owner);
  return threads::cpu_time_of(thread != nullptr ? *thread : *current);
}

long set_timer(int fd, bool is_absolute, const itimerspec& setting) {
  const Nanos time = to_nanos(setting.it_value);
  current->clock += costs.timer;
  files::expire_at(fd, time == 0 ? kNever : sum(time, is_absolute ? 0 : current->clock));
  return 0;
}

long get_usage(rusage& usage) {
  const Nanos used = threads::cpu_time_of(*current);
  usage = {};
  usage.ru_utime = {used / kSecond, used % kSecond / kMicrosecond};
  usage.ru_nvcsw = current->sleeps;
  return 0;
}

long get_affinity(std::span<uint8_t> mask) {
  std::ranges::fill(mask, 0);
  for (uint32_t core = 0; core < all_cores; ++core) mask[core / 8] |= 1 << core % 8;
  return mask.size();
}

long serve(const SystemCall& call) {
  const auto [a, b, c, d, e, f] = call.args;
  const auto fd = static_cast<int>(a);
  switch (call.number) {
    case SYS_futex: return futex(call);
    case SYS_tgkill: return kick(b);
    case SYS_sched_yield: threads::yield(); return 0;
    case SYS_nanosleep: threads::block(current->clock + time_at(a) + kTimerSlack); return 0;
    case SYS_clock_nanosleep: threads::block(current->clock + time_at(c)); return 0;
    case SYS_exit: threads::block(); return 0;
    case SYS_exit_group: _exit(fd);
    case SYS_membarrier: current->clock += costs.wake_delay; return 0;

    case SYS_getpid: return pid;
    case SYS_gettid: return current->tid;
    case SYS_clock_gettime: *pointer<timespec>(b) = to_timespec(read_clock(fd)); return 0;
    case SYS_getrusage: return get_usage(*pointer<rusage>(b));
    case SYS_sched_getaffinity: return get_affinity({pointer<uint8_t>(c), static_cast<size_t>(b)});
    case SYS_mmap: return sys::word(caches::allocate(b));

    case SYS_eventfd2:
    case SYS_timerfd_create:
    case SYS_signalfd4:
    case SYS_epoll_create1: return files::open();
    case SYS_fcntl: return fd;  // a duplicate keeps the number, and closing does nothing
    case SYS_read: return files::read(fd);
    case SYS_write:
      if (fd == STDERR_FILENO) return write(fd, pointer<char>(b), c);
      if (fd < 0) return -EBADF;
      files::write(fd);
      return c;
    case SYS_timerfd_settime:
      return set_timer(fd, (b & TFD_TIMER_ABSTIME) != 0, *pointer<itimerspec>(c));
    case SYS_epoll_ctl:
      b == EPOLL_CTL_DEL ? files::epoll_remove(c)
                         : files::epoll_add(fd, c, pointer<epoll_event>(d)->data);
      return 0;
    case SYS_epoll_wait:
      return files::epoll_wait(fd, {pointer<epoll_event>(b), static_cast<size_t>(c)}, d != 0);
    case SYS_ppoll:
      return files::poll({pointer<pollfd>(a), static_cast<size_t>(b)},
                         sum(current->clock, time_at(c)));

    case SYS_pread64: return -EBADF;  // there is no quota of CPU time
    case SYS_close:
    case SYS_madvise:
    case SYS_mprotect:
    case SYS_rseq:
    case SYS_rt_sigprocmask: return 0;
    default: fail("the model lacks a system call that the scheduler makes");
  }
}

}  // namespace

extern "C" long weft_serve_call(const SystemCall& call) {
  if (!is_charging) return sys::raw(call.number, call.args[0], call.args[1], call.args[2]);
  const InsideModel inside;
  current->clock += costs.call;
  threads::catch_up();
  const long result = serve(call);
  deliver_kick();
  return result;
}

extern "C" void weft_virtual_pause() {
  current->clock += kPause;
  if (!current->is_kicked) return;
  const InsideModel inside;
  deliver_kick();
}

extern "C" long weft_clone(long, long, long stack, long tid_word, long, long thread_pointer,
                           uintptr_t) {
  const InsideModel inside;
  current->clock += costs.thread_start;
  threads::catch_up();
  void** start = pointer<void*>(stack);  // see prepare_stack()
  const Thread& thread =
      threads::start(reinterpret_cast<void (*)(void*)>(start[0]), start[1], start, thread_pointer);
  return *pointer<int32_t>(tid_word) = thread.tid;
}

namespace world {

bool is_simulated() { return true; }
uint32_t most_cores() { return caches::kMostCores; }
int length_factor() { return 1; }
Costs costs_of(const Costs& chosen) { return chosen; }

void run(uint32_t cores, const Costs& chosen, void (*main_fiber)()) {
  constexpr size_t kStackSize = 1 << 20;
  static void (*first)() = main_fiber;
  all_cores = cores;
  costs = chosen;
  read_clock_quickly = [](clockid_t clock, timespec* time) {
    current->clock += kClockRead;
    *time = to_timespec(read_clock(clock));
    return 0;
  };
  caches::prepare();
  const auto begin = [](void*) {
    pid = current->tid;
    first();
  };
  threads::boot(cores, begin, static_cast<char*>(caches::allocate(kStackSize)) + kStackSize);
}

void machine_started(Machine& machine) { current->machine = &machine; }

Nanos compute(Nanos length) {
  const InsideModel inside;
  const Nanos left = threads::compute(length);
  deliver_kick();
  return left;
}

Nanos answer_client(int timerfd, Nanos delay) {
  const InsideModel inside;
  current->clock += costs.request;
  files::expire_at(timerfd, current->clock + delay);
  return 0;
}

void begin_measuring() {
  const InsideModel inside;
  caches::forget_counts();
}

// libdw needs more stack than a fiber has.
void end_measuring(Findings& findings) {
  constexpr size_t kStackSize = 8 << 20;
  const InsideModel inside;
  const auto report = [](Transfer from) {
    caches::report(*static_cast<Findings*>(from.data));
    boost::context::detail::jump_fcontext(from.fctx, nullptr);
  };
  void* top = static_cast<char*>(caches::allocate(kStackSize)) + kStackSize;
  boost::context::detail::jump_fcontext(boost::context::detail::make_fcontext(top, 0, report),
                                        &findings);
}

}  // namespace world
}  // namespace weft::simulation
