// prctl, and the other calls that give one thread a setting or a facility of its own.
#include <linux/io_uring.h>
#include <linux/mempolicy.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/prctl.h>

#include <sys/ptrace.h>
#include "core/sched/binding.h"
#include "shims/call/above.h"
#include "shims/io/files.h"
#include "shims/kernel_state/change.h"
#include "shims/kernel_state/kinds.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/signal/signal.h"
#include "shims/thread/filter_calls.h"
#include "shims/thread/identity.h"

namespace weft {
namespace {

constexpr int kDenyWriteExecute = 65;  // PR_SET_MDWE

// For a prctl whose getter returns what its setter takes.
long set_option(const Call& call, int getter) {
  return change_unless(sys::call(SYS_prctl, getter) == call.arg(1), call);
}

// The first thread may have had one since before activation, and no worker inherits it.
long get_parent_death_signal(const Call& call) {
  const HomeVisit visit;
  return pass_quick(call.system_call());
}

}  // namespace

long shim_prctl(Call& call) {
  switch (call.arg<int>(0)) {
    case PR_SET_NAME: return set_own_name(call.arg<const char*>(1));
    case PR_GET_NAME: return get_own_name(call.arg<char*>(1));
    case PR_SET_TIMERSLACK: return set_timer_slack(call.arg<unsigned long>(1));
    case PR_GET_TIMERSLACK: return get_timer_slack();
    case PR_GET_TID_ADDRESS:
      return write_user(call.arg<uint32_t**>(1), this_task().identity.exit_word()) ? 0 : -EFAULT;
    case PR_GET_PDEATHSIG: return get_parent_death_signal(call);
    case PR_SET_SYSCALL_USER_DISPATCH:  // a thread has one, and it is weft's
      if (call.arg(1) == PR_SYS_DISPATCH_OFF)
        return (call.arg(2) | call.arg(3) | call.arg(4)) == 0 ? 0 : -EINVAL;
      return withdrawal::before_call(kOwnDispatch, withdrawal::Term::for_good);
    case PR_SET_SECCOMP: return install_filter(call, false);
    case kDenyWriteExecute:
      if (call.arg(1) != 0) above::forbid_patching();
      return pass(call);
    case PR_SET_KEEPCAPS: return set_option(call, PR_GET_KEEPCAPS);
    case PR_SET_SECUREBITS: return set_option(call, PR_GET_SECUREBITS);
    case PR_SET_NO_NEW_PRIVS: return set_option(call, PR_GET_NO_NEW_PRIVS);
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

// A tracer would be told of each trap and each kick, as of a signal of the program's.
long shim_ptrace(Call& call) {
  if (call.arg(0) != PTRACE_TRACEME) return change_this_thread(call.system_call());
  return withdrawal::before_call("a thread asks to be traced",
                                 withdrawal::main_is_alone() ? withdrawal::Term::until_next_thread
                                                             : withdrawal::Term::for_good);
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
  if (bind(this_fiber(), kernel_state::kIoUring, "io_uring_enter") == nullptr) return -EAGAIN;
  files::note_io_uring();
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
