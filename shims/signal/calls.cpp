// The system calls that mask, await and send signals.
#include "core/sched/home.h"
#include "core/threads/kick.h"
#include "shims/call/call.h"
#include "shims/dispatch/signal_delivery.h"
#include "shims/signal/handler_frame.h"
#include "shims/signal/kernel_queue.h"
#include "shims/signal/wait.h"

namespace weft {
namespace {

constexpr int kSetxidSignal = 33;

// Returns 0 or minus an errno.
long read_set(const SignalSet* address, size_t size, SignalSet& set) {
  if (size != sizeof set) return -EINVAL;
  return read_user(set, address) ? 0 : -EFAULT;
}

// What the kernel would record of a signal that this process sends; `given` may be null.
long make_info(int signal, int code, const FullSignalInfo* given, SignalInfo& info) {
  if (given == nullptr) {
    info = {.code = code, .pid = fibers.pid(), .uid = static_cast<unsigned>(sys::call(SYS_getuid))};
  } else if (!read_user<SignalInfo>(info, given)) {
    return -EFAULT;
  }
  info.signal = signal;
  return signal >= 0 && signal <= kLastSignal ? 0 : -EINVAL;
}

// Only a thread's signals to itself may claim to come from the kernel or from kill.
bool is_forged(const SignalInfo& info, int32_t target) {
  return (info.code >= 0 || info.code == SI_TKILL) && target != this_fiber().id.load(relaxed);
}

// At home, the kernel may hold the signal for this very thread, so the wait has to be its own.
long await_in_kernel(SignalSet set, Deadline deadline, FullSignalInfo& info) {
  set &= ~signals::kCaught;
  const timespec left = to_timespec(deadline.remaining());
  return call_blocking(
      {SYS_rt_sigtimedwait, {sys::word(&set), sys::word(&info), sys::word(&left), sizeof set}});
}

long await(Fiber& fiber, SignalSet set, Deadline deadline, FullSignalInfo& info) {
  for (;;) {
    fiber.take(kGoHome);
    if (fiber.bound.load()) go_home();
    const bool interrupted = fiber.needs(kSignal) && signals::due(fiber);
    if (signals::take(fiber, set, info, true)) return info.signal;
    if (deadline.remaining() == 0) return -EAGAIN;
    if (interrupted) return task_of(fiber).has_taken_signal ? -EINTR : kRestartAlways;
    if (this_machine().role != Role::home) {
      if (!fiber.needs(kSignal | kGoHome)) park(WaitReason::signal, nullptr, deadline);
    } else if (const long result = await_in_kernel(set, deadline, info); !is_restart(result)) {
      return result;
    }
  }
}

}  // namespace

long signals::mask_during_call(const SignalSet* set, size_t size) {
  if (set == nullptr) return 0;
  SignalSet mask = 0;
  if (const long error = read_set(set, size, mask)) return error;
  Fiber& fiber = this_fiber();
  Task& task = task_of(fiber);
  if (!task.has_saved_mask) task.saved_mask = task.mask.load(relaxed);
  task.has_saved_mask = true;
  set_mask(fiber, mask);
  fiber.attend_to(kFullExit);
  // A signal is not taken yet, as the call may find something ready and end without it. But a
  // needless kSignal would restart the call for ever.
  const bool may_be_due = ((task.pending.set() | task.offered.load() | task.spilled) & ~mask) != 0;
  if (fiber.needs(kSignal) && !may_be_due) due(fiber);
  return 0;
}

long signals::expect_from_kernel(Fiber& fiber, int signal) {
  if (signal >= 1 && signal <= kLastSignal) task_of(fiber).directed.fetch_or(bit_of(signal));
  const Machine* home = bind(fiber, "directed_signal", Heredity::own);
  if (home == nullptr) return -EAGAIN;
  if (&fiber == current_fiber()) {
    sync_home_mask(fiber);
  } else {
    interrupt(fiber, kSignal);
  }
  return home->tid.load();
}

long signals::call_on_terminal(const SystemCall& call, Pace pace) {
  const SignalSet open = (bit_of(SIGTTIN) | bit_of(SIGTTOU)) & ~this_task().mask.load(relaxed) &
                         ~this_machine().unblocked_signals.load();
  return call_blocking(call, pace, open);
}

long shim_sigprocmask(Call& call) {
  Fiber& fiber = this_fiber();
  const SignalSet old = task_of(fiber).mask.load(relaxed);
  if (call.arg<size_t>(3) != sizeof old) return -EINVAL;
  if (const auto* address = call.arg<const SignalSet*>(1)) {
    SignalSet set = 0;
    if (!read_user(set, address)) return -EFAULT;
    const int how = call.arg<int>(0);
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return -EINVAL;
    signals::set_mask(fiber, how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set);
  }
  auto* previous = call.arg<SignalSet*>(2);
  return previous == nullptr || write_user(previous, old) ? 0 : -EFAULT;
}

long shim_sigreturn(Call& call) {
  Fiber& fiber = this_fiber();
  if (!signals::pop_frame(fiber, call)) {
    signals::force(fiber, {{.signal = SIGSEGV, .code = SI_KERNEL}});
  }
  return 0;  // the table leaves rax alone
}

long shim_sigpending(Call& call) {
  if (call.arg<size_t>(1) > sizeof(SignalSet)) return -EINVAL;
  const SignalSet set = signals::pending_for(this_fiber()) & this_task().mask.load(relaxed);
  return copy_user(call.arg<void*>(0), &set, call.arg<size_t>(1)) ? 0 : -EFAULT;
}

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
  if (const long error = read_set(call.arg<const SignalSet*>(0), call.arg<size_t>(3), set)) {
    return error;
  }
  Deadline deadline;
  if (const auto* timeout = call.arg<const timespec*>(2)) {
    timespec delay{};
    if (!read_user(delay, timeout)) return -EFAULT;
    if (!is_valid(delay)) return -EINVAL;
    deadline = Deadline::after(to_nanos(delay));
  }
  Fiber& fiber = this_fiber();
  FullSignalInfo info;
  signals::set_awaited(fiber, set & ~kUnblockable);
  const long result = await(fiber, set & ~kUnblockable, deadline, info);
  signals::set_awaited(fiber, 0);
  auto* out = call.arg<FullSignalInfo*>(1);
  return result < 0 || out == nullptr || write_user(out, info) ? result : -EFAULT;
}

long shim_sigaltstack(Call& call) {
  const auto* wanted = call.arg<const stack_t*>(0);
  auto* previous = call.arg<stack_t*>(1);
  const stack_t old = signals::describe_signal_stack(this_task(), call.rsp);
  if (wanted != nullptr) {
    stack_t stack{};
    if (!read_user(stack, wanted)) return -EFAULT;
    if (const long error = signals::set_signal_stack(this_fiber(), stack, call.rsp)) return error;
  }
  return previous == nullptr || write_user(previous, old) ? 0 : -EFAULT;
}

// The kernel would have run a handler for what these calls cause or observe before they return.
long shim_may_raise_signals(Call& call) {
  const long result = pass(call);
  signals::route();
  return result;
}

long shim_signal_process(Call& call) {
  SystemCall edited = call.system_call();
  const auto target = call.arg<int32_t>(0);
  const int signal = call.arg<int>(1);
  if (target == fibers.pid() || find_thread(target) != nullptr) {
    const bool queued = call.number() == SYS_rt_sigqueueinfo;
    SignalInfo info;
    if (queued && call.arg(2) == 0) return -EFAULT;
    if (const long error =
            make_info(signal, SI_USER, queued ? call.arg<FullSignalInfo*>(2) : nullptr, info)) {
      return error;
    }
    if (queued && is_forged(info, target)) return -EPERM;
    if (signal != 0 && (signals::kCaught & bit_of(signal)) != 0) {
      signals::send_to_process(info);
      return 0;
    }
    edited.args[0] = queued ? this_machine().tid.load(relaxed) : fibers.pid();
  }
  const long result = pass_quick(edited);
  signals::route();
  return result;
}

long shim_signal_thread(Call& call) {
  const bool has_group = call.number() != SYS_tkill;
  const bool queued = call.number() == SYS_rt_tgsigqueueinfo;
  const auto tid = call.arg<int32_t>(has_group ? 1 : 0);
  const int signal = call.arg<int>(has_group ? 2 : 1);
  const bool here = !has_group || call.arg<int32_t>(0) == fibers.pid();
  Fiber* target = here ? find_thread(tid) : nullptr;
  if (target == nullptr) return pass_quick(call.system_call());

  SignalInfo info;
  if (queued && call.arg(3) == 0) return -EFAULT;
  if (const long error =
          make_info(signal, SI_TKILL, queued ? call.arg<FullSignalInfo*>(3) : nullptr, info)) {
    return error;
  }
  if (queued && is_forged(info, tid)) return -EPERM;
  if (signal == 0) return 0;
  // glibc then makes its one call, and credentials.cpp repeats that on every M.
  if (signal == kSetxidSignal && !queued) return -ESRCH;
  if ((kUnblockable & bit_of(signal)) != 0) return sys::call(SYS_kill, fibers.pid(), signal);
  return signals::send(*target, tid, info);
}

}  // namespace weft
