#include "shims/kernel_state/change.h"

#include <sys/prctl.h>

#include <optional>
#include "core/base/call_names.h"
#include "core/sched/binding.h"
#include "core/threads/homes.h"
#include "shims/kernel_state/kinds.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/task/threads.h"

namespace weft {
namespace kernel_state {
namespace {

Kind changed_by_prctl(int option) {
  switch (option) {
    case PR_SET_PDEATHSIG: return kDeathSignal;
    case PR_SET_NO_NEW_PRIVS: return kNoNewPrivileges;
    case PR_SET_KEEPCAPS:
    case PR_SET_SECUREBITS:
    case PR_CAP_AMBIENT:
    case PR_CAPBSET_DROP: return kCredentials;
    default: return kSettings;
  }
}

Kind changed_by(const SystemCall& call) {
  switch (call.number) {
    case SYS_sched_setaffinity: return kAffinity;
    case SYS_sched_setscheduler:
    case SYS_sched_setparam:
    case SYS_sched_setattr:
    case SYS_setpriority:
    case SYS_ioprio_set: return kScheduling;
    case SYS_set_mempolicy: return kMemoryPolicy;
    case SYS_setuid:
    case SYS_setgid:
    case SYS_setreuid:
    case SYS_setregid:
    case SYS_setresuid:
    case SYS_setresgid:
    case SYS_setgroups:
    case SYS_setfsuid:
    case SYS_setfsgid:
    case SYS_capset:
    case SYS_lsm_set_self_attr:
    case SYS_keyctl:
    case SYS_add_key:
    case SYS_request_key: return kCredentials;
    case SYS_landlock_restrict_self: return kSandbox;
    case SYS_unshare:
    case SYS_setns: return kUnshared;
    case SYS_perf_event_open: return kPerfEvent;
    case SYS_io_uring_setup:
    case SYS_io_uring_register: return kIoUring;
    case SYS_ptrace: return kTracing;
    case SYS_prctl: return changed_by_prctl(static_cast<int>(call.args[0]));
    default: return kSettings;
  }
}

void settle_binding(Fiber& fiber, const SystemCall& call, bool differs) {
  const Kind kind = changed_by(call);
  if (fiber.is_bound() && (kind & kRestorable) != 0) fiber.attend_to(kMayUnbind);
  if (differs) bind(fiber, kind, name_of_call(call.number));
  if ((kind & kRights) != 0) note_confinement(fiber);
}

}  // namespace
}  // namespace kernel_state

long change_this_thread(const SystemCall& call) {
  using namespace kernel_state;  // NOLINT(google-build-using-namespace)
  if ((changed_by(call) & (kRights | kSettings)) != 0 && withdrawal::main_is_alone()) {
    return withdrawal::before_call(name_of_call(call.number));
  }
  if (homes::ensure(this_fiber()) == nullptr) return -ENOMEM;
  const HomeVisit visit;
  const long result = call_blocking(call);
  if (!sys::failed(result)) settle_binding(this_fiber(), call, true);
  return result;
}

long change_named_thread(SystemCall call, size_t tid_index, bool (*matters)(int32_t tid)) {
  const auto tid = static_cast<int32_t>(call.args[tid_index]);
  Fiber* fiber = find_thread_or_caller(tid);
  if (fiber == nullptr) return call_blocking(call);
  const Machine* home = homes::ensure(*fiber);
  if (home == nullptr) return find_thread_or_caller(tid) == nullptr ? -ESRCH : -ENOMEM;
  const int32_t home_tid = home->tid();
  std::optional<HomeVisit> visit;
  tid == 0 ? void(visit.emplace()) : void(call.args[tid_index] = home_tid);  // a filter may want 0
  ++kernel_state::own_changes_under_way;
  const long result = pass_quick(call);
  if (!sys::failed(result)) {
    kernel_state::settle_binding(*fiber, call, matters == nullptr || matters(home_tid));
  }
  --kernel_state::own_changes_under_way;
  return result;
}

long shim_change_thread(Call& call) { return change_this_thread(call.system_call()); }

}  // namespace weft
