#include "shims/thread/thread_state.h"

#include <asm/prctl.h>
#include <linux/io_uring.h>
#include <linux/mempolicy.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

#include "core/monitor/sysmon.h"
#include "core/sched/home.h"
#include "core/sched/idle.h"
#include "shims/io/files.h"
#include "shims/process/exec.h"
#include "shims/seccomp/filters.h"
#include "shims/signal/actions.h"
#include "shims/signal/signal.h"
#include "shims/thread/identity.h"

namespace weft {
namespace {

constexpr int kDenyWriteExecute = 65;       // PR_SET_MDWE
constexpr int kEnableShadowStack = 0x5001;  // ARCH_SHSTK_ENABLE

const char* name_of_call(long number) {
  switch (number) {
#define HOT(name, shim) \
  case SYS_##name:      \
    return #name;
#define COLD HOT
#include "shims/call/calls.def"
#undef HOT
#undef COLD
    default: return "system call";
  }
}

long change_unless(bool unchanged, const Call& call) {
  return unchanged ? pass_quick(call.system_call()) : change_this_thread(call.system_call());
}

// For a prctl whose getter returns what its setter takes.
long set_option(const Call& call, int getter) {
  return change_unless(sys::call(SYS_prctl, getter) == call.arg(1), call);
}

long set_no_new_privs(const Call& call) {
  const bool was_bound = this_fiber().bound.load();
  const long result = set_option(call, PR_GET_NO_NEW_PRIVS);
  if (!was_bound) this_task().bound_by_no_new_privs = result == 0 && this_fiber().bound.load();
  return result;
}

// Comes before the filter, and so holds even if the kernel then rejects that.
void do_without(const filters::Judgement& judgement, bool on_every_thread) {
  {
    const Locked no_signalfd_call_is_under_way(signals::lock);
    filters::remember(judgement);
  }
  if (judgement.forbids(filters::kPatching)) forbid_patching();
  if (judgement.forbids(filters::kFencing | filters::kStarting)) solo::rule_out();
  if (judgement.forbids(filters::kFencing)) forbid_membarrier();
  if (judgement.forbids(filters::kWatchingSignals)) sysmon::poll_for_signals();
  if (judgement.forbids(filters::kSpawning)) this_task().may_not_spawn = true;
  if (!on_every_thread) return;  // a bound fiber leaves files to the kernel anyway
  if (judgement.forbids(filters::kSpawning)) idle::start_last_workers();
  if (judgement.forbids(filters::kFiles | filters::kScheduling)) files::filtered = true;
  if (judgement.forbids(filters::kScheduling)) warn_of_filter();
}

// A ring's requests, a tracer's tracees and a parent-death signal belong to one thread, and not to
// those that it creates.
Heredity heredity_of(const SystemCall& call) {
  switch (call.number) {
    case SYS_io_uring_setup:
    case SYS_io_uring_register:
    case SYS_ptrace: return Heredity::own;
    case SYS_prctl: return call.args[0] == PR_SET_PDEATHSIG ? Heredity::own : Heredity::passed_on;
    case SYS_sched_setaffinity: return Heredity::pinning;
    default: return Heredity::passed_on;
  }
}

// Until the main fiber is bound, the first thread has its signal and the fiber runs elsewhere.
long get_parent_death_signal(const Call& call) {
  if (&this_fiber() != fibers.main() || this_fiber().bound.load()) return pass(call);
  return write_user(call.arg<int*>(1), exec::parent_death_signal()) ? 0 : -EFAULT;
}

long install_filter(const Call& call, bool on_every_thread) {
  const std::optional<filters::Judgement> judgement =
      filters::judge(call.number(), call.system_call().args);
  if (!judgement) return pass_quick(call.system_call());
  // Binding comes first, since it makes calls that the filter may forbid.
  if (!on_every_thread && bind(this_fiber(), "seccomp") == nullptr) return -ENOMEM;
  do_without(*judgement, on_every_thread);
  const long result = pass_quick(call.system_call());
  // Along with the filter, every M has got no_new_privs.
  Task& task = this_task();
  if (on_every_thread && result == 0 && task.bound_by_no_new_privs) task.moot_bindings = 1;
  return result;
}

}  // namespace

long change_this_thread(const SystemCall& call) {
  Fiber& fiber = this_fiber();
  if (ensure_home(fiber) == nullptr) return -ENOMEM;
  go_home();
  const long result = call_blocking(call);
  if (!sys::failed(result)) bind(fiber, name_of_call(call.number), heredity_of(call));
  leave_home();
  return result;
}

long change_named_thread(SystemCall call, size_t tid_index, bool (*matters)(int32_t tid)) {
  const auto tid = static_cast<int32_t>(call.args[tid_index]);
  Fiber* fiber = tid == 0 ? &this_fiber() : find_thread(tid);
  if (fiber == nullptr) return call_blocking(call);
  const Machine* home = ensure_home(*fiber);
  if (home == nullptr) return tid != 0 && find_thread(tid) == nullptr ? -ESRCH : -ENOMEM;
  const int32_t home_tid = home->tid.load();
  call.args[tid_index] = home_tid;
  const long result = pass_quick(call);
  if (!sys::failed(result) && (matters == nullptr || matters(home_tid))) {
    bind(*fiber, name_of_call(call.number), heredity_of(call));
  }
  return result;
}

long shim_change_thread(Call& call) { return change_this_thread(call.system_call()); }

long shim_prctl(Call& call) {
  switch (call.arg<int>(0)) {
    case PR_SET_NAME: return set_own_name(call.arg<const char*>(1));
    case PR_GET_NAME: return get_own_name(call.arg<char*>(1));
    case PR_SET_TIMERSLACK: return set_timer_slack(call.arg<unsigned long>(1));
    case PR_GET_TIMERSLACK: return get_timer_slack();
    case PR_GET_TID_ADDRESS:
      return write_user(call.arg<uint32_t**>(1), this_task().clear_tid) ? 0 : -EFAULT;
    case PR_GET_PDEATHSIG: return get_parent_death_signal(call);
    case PR_SET_SYSCALL_USER_DISPATCH: return -EINVAL;  // a thread has one, and it is weft's
    case PR_SET_SECCOMP: return install_filter(call, false);
    case kDenyWriteExecute:
      if (call.arg(1) != 0) forbid_patching();
      return pass(call);
    case PR_SET_KEEPCAPS: return set_option(call, PR_GET_KEEPCAPS);
    case PR_SET_SECUREBITS: return set_option(call, PR_GET_SECUREBITS);
    case PR_SET_NO_NEW_PRIVS: return set_no_new_privs(call);
    case PR_SET_IO_FLUSHER: return set_option(call, PR_GET_IO_FLUSHER);
    case PR_CAP_AMBIENT: return change_unless(call.arg(1) == PR_CAP_AMBIENT_IS_SET, call);
    case PR_SCHED_CORE: {
      if (call.arg(1) == PR_SCHED_CORE_SHARE_FROM) return change_this_thread(call.system_call());
      SystemCall aimed = call.system_call();
      if (call.arg(1) != PR_SCHED_CORE_GET && call.arg(3) == PR_SCHED_CORE_SCOPE_THREAD) {
        return change_named_thread(aimed, 2);
      }
      aimed.args[2] = kernel_tid(call.arg<int32_t>(2));
      return pass_quick(aimed);
    }
    case PR_SET_PDEATHSIG:
    case PR_CAPBSET_DROP:
    case PR_SET_TSC:
    case PR_MCE_KILL:
    case PR_SET_SPECULATION_CTRL: return change_this_thread(call.system_call());
    default: return pass(call);  // a query, or a setting of the whole process
  }
}

long shim_arch_prctl(Call& call) {
  switch (call.arg<int>(0)) {
    case ARCH_SET_GS: return -EPERM;  // it points at the M
    case ARCH_GET_GS: return write_user(call.arg<long*>(1), 0L) ? 0 : -EFAULT;
    case kEnableShadowStack: return -EOPNOTSUPP;  // a switch would not change it
    case ARCH_SET_CPUID:
      return change_unless(sys::call(SYS_arch_prctl, ARCH_GET_CPUID) == call.arg(1), call);
    case ARCH_SET_FS: {
      const long result = pass_quick(call.system_call());
      if (result == 0) this_fiber().thread_pointer = call.arg<uintptr_t>(1);
      return result;
    }
    default: return pass_quick(call.system_call());
  }
}

long shim_seccomp(Call& call) {
  return install_filter(call, (call.arg(1) & SECCOMP_FILTER_FLAG_TSYNC) != 0);
}

long shim_unshare(Call& call) {
  const long result = change_unless(call.arg(0) == 0, call);
  if (result == 0 && (call.arg(0) & CLONE_FILES) != 0) files::leave_table();
  return result;
}

long shim_personality(Call& call) {
  constexpr uint32_t kQuery = UINT32_MAX;
  const auto wanted = call.arg<uint32_t>(0);
  return change_unless(wanted == kQuery || wanted == sys::call(SYS_personality, kQuery), call);
}

long shim_set_mempolicy(Call& call) {
  int mode = -1;
  sys::call(SYS_get_mempolicy, &mode, nullptr, 0, nullptr, 0);
  return change_unless(mode == MPOL_DEFAULT && call.arg<int>(0) == MPOL_DEFAULT, call);
}

long shim_perf_event_open(Call& call) {
  if ((call.arg(4) & PERF_FLAG_PID_CGROUP) != 0) return pass(call);
  return change_named_thread(call.system_call(), 1);
}

// A request belongs to the kernel thread that submitted it, and is cancelled when that ends.
long shim_io_uring_enter(Call& call) {
  if (bind(this_fiber(), "io_uring_enter", Heredity::own) == nullptr) return -EAGAIN;
  if (!files::ring_in_use.load(relaxed)) files::ring_in_use.store(true);
  const auto flags = call.arg<unsigned>(3);
  if ((flags & IORING_ENTER_GETEVENTS) == 0) return pass(call);

  // The mask to wait with is the fiber's business, and must not reach the M.
  SystemCall enter = call.system_call();
  io_uring_getevents_arg extended{};
  long error = 0;
  if ((flags & IORING_ENTER_EXT_ARG) == 0) {
    error = signals::mask_during_call(call.arg<const SignalSet*>(4), call.arg<size_t>(5));
    enter.args[4] = 0;
  } else if (call.arg<size_t>(5) == sizeof extended &&
             read_user(extended, call.arg<const io_uring_getevents_arg*>(4))) {
    error = signals::mask_during_call(reinterpret_cast<const SignalSet*>(extended.sigmask),
                                      extended.sigmask_sz);
    extended.sigmask = 0;
    enter.args[4] = sys::word(&extended);
  }
  return error != 0 ? error : call_blocking(enter);
}

}  // namespace weft
