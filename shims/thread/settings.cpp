// prctl, and the other calls that give one thread a setting or a facility of its own.
#include <linux/mempolicy.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/prctl.h>

#include <sys/ptrace.h>
#include "core/observe/stats.h"
#include "core/sched/binding.h"
#include "core/threads/homes.h"
#include "shims/call/above.h"
#include "shims/io/files.h"
#include "shims/kernel_state/change.h"
#include "shims/kernel_state/kinds.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/thread/filter_calls.h"
#include "shims/thread/identity.h"

namespace weft {
namespace {

constexpr int kDenyWriteExecute = 65;  // PR_SET_MDWE

// For a prctl whose getter returns what its setter takes.
long set_option(const Call& call, int getter) {
  return change_unless(sys::call(SYS_prctl, getter) == call.arg(1), call);
}

// A crash handler does this before its helper attaches, which must find the thread itself at its
// tid.
long invite_tracer(const Call& call) {
  Machine* home = call.arg(1) != 0 ? bind(this_fiber(), kernel_state::kTracing, "prctl") : nullptr;
  if (home != nullptr) home->expects_tracer = true;
  return pass(call);
}

// For what no worker has: a parent-death signal from before activation, or a thread's own counters.
long pass_at_home(const Call& call) {
  const HomeVisit visit;
  return pass_quick(call.system_call());
}

}  // namespace

long shim_prctl(Call& call) {
  switch (call.arg<int>(0)) {
    case PR_SET_NAME: return set_own_name(call.arg<const char*>(1));
    case PR_GET_NAME: return get_own_name(call.arg<char*>(1));
    case PR_SET_TIMERSLACK: return set_timer_slack(this_fiber(), call.arg<unsigned long>(1));
    case PR_GET_TIMERSLACK: return timer_slack_of(this_fiber());
    case PR_GET_TID_ADDRESS:
      return write_user(call.arg<uint32_t**>(1), this_task().identity.exit_word()) ? 0 : -EFAULT;
    case PR_GET_PDEATHSIG:
    case PR_TASK_PERF_EVENTS_ENABLE:
    case PR_TASK_PERF_EVENTS_DISABLE: return pass_at_home(call);
    case PR_SET_SYSCALL_USER_DISPATCH:  // a thread has one, and it is weft's
      if (call.arg(1) == PR_SYS_DISPATCH_OFF)
        return (call.arg(2) | call.arg(3) | call.arg(4)) == 0 ? 0 : -EINVAL;
      return withdrawal::before_call(kOwnDispatch, withdrawal::Term::for_good);
    case PR_SET_SECCOMP: return install_filter(call, false);
    case kDenyWriteExecute:
      if (call.arg(1) != 0) {
        above::forbid_patching();
        stats::count_hindrance(stats::Hindrance::write_protection);
      }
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
    case PR_SET_PTRACER: return invite_tracer(call);
    case PR_SET_TSC:
      if (call.arg(1) == PR_TSC_SIGSEGV) read_clock_quickly = nullptr;  // the vDSO would fault
      return change_this_thread(call.system_call());
    case PR_SET_PDEATHSIG:
    case PR_CAPBSET_DROP:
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
  homes::ensure(this_fiber());  // the counter belongs to the kernel thread that opens it
  const HomeVisit visit;
  if ((call.arg(4) & PERF_FLAG_PID_CGROUP) != 0) return pass(call);
  return change_named_thread(call.system_call(), 1);
}

}  // namespace weft
