// The system calls that mask, await and send signals.
#include <sys/wait.h>
#include "core/sched/binding.h"
#include "core/sched/wake.h"
#include "shims/call/above.h"
#include "shims/call/call.h"
#include "shims/kernel_state/kinds.h"
#include "shims/signal/delivery.h"
#include "shims/signal/handler_frame.h"
#include "shims/signal/kernel_queue.h"
#include "shims/signal/router.h"
#include "shims/signal/samples.h"
#include "shims/task/threads.h"

namespace weft {
namespace {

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
  return (info.code >= 0 || info.code == SI_TKILL) && find_thread(target) != &this_fiber();
}

// The kernel would have run a handler for what these calls cause or observe before they return.
long pass_and_route(const Call& call) {
  const long result = pass(call);
  signals::route();
  return result;
}

}  // namespace

long signals::mask_during_call(const SignalSet* set, size_t size) {
  if (set == nullptr) return 0;
  SignalSet mask = 0;
  if (const long error = read_signal_set(mask, set, size)) return error;
  Fiber& fiber = this_fiber();
  SignalState& state = state_of(fiber);
  state.mask.save();
  set_mask(fiber, mask);
  fiber.attend_to(kFullExit);
  // A signal is not taken yet, as the call may find something ready and end without it. But a
  // needless kSignal would restart the call for ever.
  const SignalSet held =
      state.pending.set() | state.places.offered() | state.places.in_kernel_queue();
  if (fiber.needs(kSignal) && (held & ~mask) == 0) due(fiber);
  return 0;
}

long signals::expect_from_kernel(Fiber& fiber, int signal) {
  if (signal >= 1 && signal <= kLastSignal) state_of(fiber).places.add_directed(bit_of(signal));
  const Machine* home = bind(fiber, kernel_state::kDirectedSignal, "directed_signal");
  if (home == nullptr) return -EAGAIN;
  if (&fiber == current_fiber()) {
    sync_home_mask(fiber);
  } else {
    interrupt(fiber, kSignal);
  }
  return home->tid();
}

void signals::expect_from_any_call() { any_call_may_raise.store(true); }

long signals::call_on_terminal(const SystemCall& call, Pace pace) {
  const SignalSet open = (bit_of(SIGTTIN) | bit_of(SIGTTOU)) & ~this_task().signals.mask.blocked() &
                         ~unblocked_on(this_machine()).load();
  return call_blocking(call, pace, open);
}

long shim_sigaction(Call& call) {
  const int signal = call.arg<int>(0);
  const auto* wanted = call.arg<const signals::Action*>(1);
  auto* previous = call.arg<signals::Action*>(2);
  signals::Action action;
  if (call.arg<size_t>(3) != sizeof(SignalSet)) return -EINVAL;
  if (wanted != nullptr && !read_user(action, wanted)) return -EFAULT;
  if (signal < 1 || signal > kLastSignal) return -EINVAL;
  if (wanted != nullptr && (kUnblockable & bit_of(signal)) != 0) return -EINVAL;
  if (wanted != nullptr) signals::route();  // what has arrived already meets the old action
  signals::Action old;
  {
    const Locked locked(signals::lock);
    old = signals::actions[signal];
    if (wanted != nullptr) {
      if (!action.handles()) signals::stop_direct_samples(signal);
      signals::set_action(signal, action);
      if (signals::effect_of(signal) == signals::Effect::nothing) signals::discard_pending(signal);
    }
  }
  return previous == nullptr || write_user(previous, old) ? 0 : -EFAULT;
}

long shim_sigprocmask(Call& call) {
  Fiber& fiber = this_fiber();
  const SignalSet old = signals::state_of(fiber).mask.blocked();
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
  fiber.attend_to(kFullExit);
  signals::state_of(fiber).handlers.count_return();
  if (!signals::pop_frame(fiber, call))
    signals::force(fiber, {.signal = SIGSEGV, .code = SI_KERNEL});
  return 0;  // the table leaves the frame as it is
}

long shim_sigpending(Call& call) {
  if (call.arg<size_t>(1) > sizeof(SignalSet)) return -EINVAL;
  const SignalSet set = signals::pending_for(this_fiber()) & this_task().signals.mask.blocked();
  return copy_user(call.arg<void*>(0), &set, call.arg<size_t>(1)) ? 0 : -EFAULT;
}

long shim_sigaltstack(Call& call) {
  const auto* wanted = call.arg<const stack_t*>(0);
  auto* previous = call.arg<stack_t*>(1);
  const stack_t old = signals::describe_alternate_stack(this_fiber(), call.stack_pointer());
  if (wanted != nullptr) {
    stack_t stack{};
    if (!read_user(stack, wanted)) return -EFAULT;
    if (const long error = signals::set_alternate_stack(this_fiber(), stack, call.stack_pointer()))
      return error;
  }
  return previous == nullptr || write_user(previous, old) ? 0 : -EFAULT;
}

// A thread's children are its home's.
long shim_wait_for_child(Call& call) {
  const long options = call.arg(call.number() == SYS_wait4 ? 2 : 3);
  if ((options & __WNOTHREAD) == 0) return pass_and_route(call);
  const HomeVisit visit;
  return pass_and_route(call);
}

long shim_pidfd_send_signal(Call& call) {
  constexpr int kOwnThread = -10000;  // PIDFD_SELF_THREAD
  constexpr int kWiderScopes = 6;     // PIDFD_SIGNAL_THREAD_GROUP and _PROCESS_GROUP
  if (call.arg<int>(0) != kOwnThread || (call.arg(3) & kWiderScopes) != 0)
    return pass_and_route(call);
  SystemCall probe = call.system_call();
  probe.args[1] = probe.args[2] = 0;
  SignalInfo info;
  if (const long error = pass_quick(probe)) return error;
  if (const long error = make_info(call.arg<int>(1), SI_TKILL, call.arg<FullSignalInfo*>(2), info))
    return error;
  if (info.signal == 0 || (kUnblockable & bit_of(info.signal)) != 0)
    return pass_quick(call.system_call());
  return signals::send(this_fiber(), this_fiber().id(), info);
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
    edited.args[0] = queued ? this_machine().tid() : fibers.pid();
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
  // glibc takes the thread for gone and makes only its own call, which credentials.cpp repeats on
  // every M. A library that borrows the signal must reach each thread.
  if (signal == kSetIdSignal && !queued && above::is_glibcs_own_call(call.call_site())) {
    this_task().call.set_changing_ids(true);
    return -ESRCH;
  }
  if ((kUnblockable & bit_of(signal)) != 0) return sys::call(SYS_kill, fibers.pid(), signal);
  return signals::send(*target, tid, info);
}

}  // namespace weft
