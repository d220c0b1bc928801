// Sleeps, CPU clocks and timers.
#include "shims/time/time.h"

#include <sys/resource.h>

#include "core/observe/cpu_time.h"
#include "core/sched/binding.h"
#include "core/sched/switch.h"
#include "shims/call/call.h"
#include "shims/kernel_state/kinds.h"
#include "shims/task/threads.h"
#include "shims/wait/wait.h"

namespace weft {
namespace {

Fiber* owner_of(clockid_t clock) {
  return find_thread_or_caller(clock < 0 ? CpuClock::from(clock).owner : 0);
}

// The kernel can time a fiber only on a thread that runs nothing else. Binds the owner of the
// thread clock in the first argument, and names its home's clock instead.
long aim_at_home_clock(SystemCall& call, const char* why) {
  const auto clock = static_cast<clockid_t>(call.args[0]);
  Fiber* owner = owner_of(clock);
  if (owner == nullptr) return -EINVAL;
  const Machine* home = bind(*owner, kernel_state::kCpuTimer, why);
  if (home == nullptr) return -EAGAIN;
  if (clock < 0) call.args[0] = CpuClock{home->tid(), CpuClock::from(clock).kind}.id();
  return 0;
}

// A time on a bound fiber's clock, as one on its home's, which has not counted all that it did.
timespec on_home_clock(timespec time, Fiber& owner) {
  const Machine* home = owner.home();
  if (home == nullptr || !is_valid(time) || to_nanos(time) == 0) return time;
  return to_timespec(
      std::max<Nanos>(to_nanos(time) - (cpu_time_of(owner) - cpu_time_of(*home)), 1));
}

// Whose clock a timer is on, by the timer's id. A later timer may take an entry over.
struct alignas(8) ThreadTimer {
  int32_t timer;
  int32_t owner;  // 0 for any other clock
};
constinit std::array<std::atomic<ThreadTimer>, 1024> thread_timers{};

std::atomic<ThreadTimer>& entry_for(int32_t timer) {
  return thread_timers[static_cast<uint32_t>(timer) % thread_timers.size()];
}

// As in Linux, a short sleep lasts for about the timer slack, so a loop that polls with such sleeps
// leaves the CPU mostly idle. The kernel adds its own for a fiber that has a thread to itself.
Deadline with_slack(Deadline deadline) {
  constexpr Nanos kUsualSlack = tuning::kGlance;
  if (this_machine().runs_one_fiber()) return deadline;
  const Nanos own = this_task().identity.timer_slack();
  return {sum(deadline.at, own != 0 ? std::min(own, kUsualSlack) : kUsualSlack), deadline.clock};
}

long sleep_on(clockid_t clock, bool absolute, const timespec* request, timespec* remaining) {
  Nanos time = 0;
  if (const long error = read_time(time, request)) return error;
  // Setting the wall clock does not move a relative sleep.
  const Deadline deadline = absolute ? Deadline{time, clock} : kept_deadline::or_after(time);
  // Programs sleep for no time to let others run. One that is late for its deadline is catching up.
  if (!absolute && time == 0) yield();
  const Deadline end = absolute || time == 0 ? deadline : with_slack(deadline);
  if (wait_until([] { return false; }, WaitReason::sleep, nullptr, end) == Wake::timed_out) {
    return 0;
  }
  const Nanos left = deadline.remaining();
  if (left == 0) return 0;
  if (!absolute && remaining != nullptr && !write_user(remaining, to_timespec(left))) {
    return -EFAULT;
  }
  return kept_deadline::across(kRestartIfNoHandler, absolute ? Deadline{} : deadline);
}

}  // namespace

long read_thread_clock(clockid_t clock, timespec* time) {
  Fiber* owner = owner_of(clock);
  if (owner == nullptr) return -EINVAL;
  return write_user(time, to_timespec(cpu_time_of(*owner))) ? 0 : -EFAULT;
}

long shim_nanosleep(Call& call) {
  return sleep_on(CLOCK_MONOTONIC, false, call.arg<const timespec*>(0), call.arg<timespec*>(1));
}

long shim_semtimedop(Call& call) { return pass_with_timeout(call.system_call(), 3); }
long shim_io_getevents(Call& call) { return pass_with_timeout(call.system_call(), 4); }

long shim_clock_nanosleep(Call& call) {
  const auto clock = call.arg<clockid_t>(0);
  if (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME) {
    return sleep_on(clock, (call.arg(1) & TIMER_ABSTIME) != 0, call.arg<const timespec*>(2),
                    call.arg<timespec*>(3));
  }
  SystemCall sleep = call.system_call();
  if ((clock == CLOCK_BOOTTIME || clock == CLOCK_TAI) && (call.arg(1) & TIMER_ABSTIME) == 0) {
    return pass_with_timeout(sleep, 2, Pace::slow);
  }
  timespec until{};
  if (clock < 0 && is_thread_clock(clock)) {
    if (owner_of(clock) == &this_fiber()) return -EINVAL;
    if (const long error = aim_at_home_clock(sleep, "clock_nanosleep"); error != 0) return error;
    Fiber* owner = owner_of(clock);
    if (owner != nullptr && (call.arg(1) & TIMER_ABSTIME) != 0 &&
        read_user(until, call.arg<const timespec*>(2))) {
      until = on_home_clock(until, *owner);
      sleep.args[2] = sys::word(&until);
    }
  }
  return call_blocking(sleep, Pace::slow);
}

long shim_clock_gettime(Call& call) {
  const auto clock = call.arg<clockid_t>(0);
  return is_thread_clock(clock) ? read_thread_clock(clock, call.arg<timespec*>(1)) : pass(call);
}

// clock_getres and clock_settime, whose answers are the same for every thread that exists.
long shim_any_thread_clock(Call& call) {
  const auto clock = call.arg<clockid_t>(0);
  if (clock >= 0 || !is_thread_clock(clock)) return pass(call);
  if (owner_of(clock) == nullptr) return -EINVAL;
  SystemCall own = call.system_call();
  own.args[0] = CpuClock{0, CpuClock::from(clock).kind}.id();
  return pass_quick(own);
}

long shim_getrusage(Call& call) {
  if (call.arg<int>(0) != RUSAGE_THREAD) return pass_quick(call.system_call());
  rusage of_machine{};
  if (const long error = sys::call(SYS_getrusage, RUSAGE_THREAD, &of_machine); error != 0) {
    return error;
  }
  // A worker's counts of faults and switches are not the fiber's, and would jump when it moves.
  Fiber& fiber = this_fiber();
  rusage usage = fiber.is_bound() ? of_machine : rusage{};
  usage.ru_maxrss = of_machine.ru_maxrss;
  const auto to_timeval = [](Nanos time) {
    return timeval{time / kSecond, time % kSecond / kMicrosecond};
  };
  const Nanos used = cpu_time_of(fiber);
  const Nanos in_kernel = std::min(system_time_of(fiber), used);
  usage.ru_utime = to_timeval(used - in_kernel);
  usage.ru_stime = to_timeval(in_kernel);
  return write_user(call.arg<rusage*>(1), usage) ? 0 : -EFAULT;
}

long shim_timer_create(Call& call) {
  SystemCall create = call.system_call();
  sigevent event{};
  if (const auto* given = call.arg<const sigevent*>(1); given != nullptr) {
    if (!read_user(event, given)) return -EFAULT;
    create.args[1] = sys::word(&event);
  }
  if (event.sigev_notify == SIGEV_THREAD_ID) {
    Fiber* target = find_thread(event._sigev_un._tid);
    if (target == nullptr || event.sigev_signo < 1 || event.sigev_signo > kLastSignal) {
      return -EINVAL;
    }
    const long tid = signals::expect_from_kernel(*target, event.sigev_signo);
    if (tid < 0) return tid;
    event._sigev_un._tid = static_cast<pid_t>(tid);
  }
  if (!is_thread_clock(call.arg<clockid_t>(0))) return pass_quick(create);
  if (const long error = aim_at_home_clock(create, "timer_create"); error != 0) return error;
  const long result = pass_quick(create);
  const Fiber* owner = owner_of(call.arg<clockid_t>(0));
  if (int32_t timer = 0;
      result == 0 && owner != nullptr && read_user(timer, call.arg<const int32_t*>(2))) {
    entry_for(timer).store({timer, owner->id()});
  }
  return result;
}

// The kernel does not use a timer's id again until it has gone through all the others.
long shim_timer_settime(Call& call) {
  const ThreadTimer entry = entry_for(call.arg<int32_t>(0)).load();
  Fiber* owner =
      entry.timer == call.arg<int32_t>(0) && entry.owner != 0 ? fibers.find(entry.owner) : nullptr;
  SystemCall set = call.system_call();
  itimerspec setting{};
  if (owner != nullptr && (call.arg(1) & TIMER_ABSTIME) != 0 &&
      read_user(setting, call.arg<const itimerspec*>(2))) {
    setting.it_value = on_home_clock(setting.it_value, *owner);
    set.args[2] = sys::word(&setting);
  }
  return call_blocking(set);
}

}  // namespace weft
