// The system calls that wait for a signal.
#include "shims/call/call.h"
#include "shims/wait/wait.h"

namespace weft {
namespace {

// At home, the kernel may hold the signal for this very thread, so the wait has to be its own.
long await_in_kernel(SignalSet set, Deadline deadline, FullSignalInfo& info) {
  set &= ~signals::kCaught;
  const timespec left = to_timespec(deadline.remaining());
  return call_blocking(
      {SYS_rt_sigtimedwait, {sys::word(&set), sys::word(&info), sys::word(&left), sizeof set}});
}

long await(Fiber& fiber, SignalSet set, Deadline deadline, FullSignalInfo& info) {
  long result = 0;
  const auto has_result = [&] {
    if (result == 0 && signals::take(fiber, set, info, true)) result = info.signal;
    return result != 0;
  };
  const auto sleep = [&](Fiber&) {
    if (this_machine().role() != Role::home) return park(WaitReason::signal, nullptr, deadline);
    if (const long answer = await_in_kernel(set, deadline, info); !is_restart(answer))
      result = answer;
  };
  sleep_until(has_result, sleep, deadline);
  // As in Linux, an awaited signal comes before the timeout, and that before any other signal.
  if (has_result()) return result;
  if (deadline.remaining() == 0) return -EAGAIN;
  return signals::state_of(fiber).places.has_chosen() ? -EINTR : kRestartAlways;
}

}  // namespace

long shim_pause(Call&) {
  wait_until([] { return false; }, WaitReason::signal);
  return kRestartIfNoHandler;
}

long shim_sigsuspend(Call& call) {
  const auto* set = call.arg<const SignalSet*>(0);
  const long error = set != nullptr ? signals::mask_during_call(set, call.arg<size_t>(1)) : -EFAULT;
  return error != 0 ? error : shim_pause(call);
}

long shim_sigtimedwait(Call& call) {
  SignalSet set = 0;
  if (const long error = read_signal_set(set, call.arg<const SignalSet*>(0), call.arg<size_t>(3))) {
    return error;
  }
  Deadline deadline;
  if (const auto* timeout = call.arg<const timespec*>(2)) {
    Nanos delay = 0;
    if (const long error = read_time(delay, timeout)) return error;
    deadline = kept_deadline::or_after(delay);
  }
  Fiber& fiber = this_fiber();
  FullSignalInfo info;
  signals::set_awaited(fiber, set & ~kUnblockable);
  const long result = await(fiber, set & ~kUnblockable, deadline, info);
  signals::set_awaited(fiber, 0);
  auto* out = call.arg<FullSignalInfo*>(1);
  if (result < 0) return kept_deadline::across(result, deadline);
  return out == nullptr || write_user(out, info) ? result : -EFAULT;
}

}  // namespace weft
