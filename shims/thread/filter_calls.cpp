#include "shims/thread/filter_calls.h"

#include <linux/seccomp.h>

#include "core/sched/binding.h"
#include "core/threads/homes.h"
#include "shims/kernel_state/kinds.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/seccomp/filters.h"

namespace weft {

long install_filter(const Call& call, bool on_every_thread) {
  using namespace kernel_state;  // NOLINT(google-build-using-namespace)
  const std::optional<filters::Judgement> judgement =
      filters::judge(call.number(), call.system_call().args);
  if (!judgement) return pass_quick(call.system_call());
  if (withdrawal::main_is_alone()) return withdrawal::before_call("seccomp");
  if (judgement->against_running != nullptr)
    return withdrawal::before_call(judgement->against_running);
  if (judgement->refused != 0 && !on_every_thread) {
    return withdrawal::before_call("one thread's seccomp filter refuses a call that weft answers");
  }

  Fiber& fiber = this_fiber();
  if (!on_every_thread && bind(fiber, kSandbox, "seccomp") == nullptr) return -ENOMEM;
  const long result = pass_quick(call.system_call());
  const bool gives_descriptor =
      call.number() == SYS_seccomp && (call.arg(1) & SECCOMP_FILTER_FLAG_NEW_LISTENER) != 0;
  if (gives_descriptor ? result < 0 : result != 0) return result;
  filters::remember(*judgement);
  homes::end_spares();
  if (!on_every_thread) {
    note_confinement(fiber);
  } else if ((of(fiber) & kNoNewPrivileges) != 0) {
    process_wide |= kNoNewPrivileges;  // the kernel has passed it on with the filter
    fiber.attend_to(kMayUnbind);
  }
  return result;
}

long shim_seccomp(Call& call) {
  return install_filter(call, (call.arg(1) & SECCOMP_FILTER_FLAG_TSYNC) != 0);
}

}  // namespace weft
