#include "shims/thread/filter_calls.h"

#include <linux/seccomp.h>

#include "core/sched/binding.h"
#include "core/sched/idle.h"
#include "core/sched/places.h"
#include "core/threads/fence.h"
#include "shims/call/above.h"
#include "shims/io/files.h"
#include "shims/kernel_state/kinds.h"
#include "shims/seccomp/filters.h"
#include "shims/signal/signal.h"

namespace weft {
namespace {

// Comes before the filter, and so holds even if the kernel then rejects that.
void do_without(const filters::Judgement& judgement, bool on_every_thread) {
  filters::remember(judgement);
  if (judgement.forbids(filters::kPatching)) above::forbid_patching();
  if (judgement.forbids(filters::kFencing | filters::kStarting)) solo::rule_out();
  if (judgement.forbids(filters::kFencing)) forbid_membarrier();
  if (judgement.forbids(filters::kWatchingSignals)) signals::stop_using_signalfd();
  if (!on_every_thread) return;  // a bound fiber leaves files to the kernel anyway
  if (judgement.forbids(filters::kScheduling | filters::kEmulating)) places::rule_out();
  if (judgement.forbids(filters::kSpawning)) idle::start_last_workers();
  if (judgement.forbids(filters::kFiles | filters::kScheduling)) files::leave_to_kernel();
  if (judgement.forbids(filters::kScheduling)) above::warn_of_filter();
}

}  // namespace

long install_filter(const Call& call, bool on_every_thread) {
  using namespace kernel_state;  // NOLINT(google-build-using-namespace)
  const std::optional<filters::Judgement> judgement =
      filters::judge(call.number(), call.system_call().args);
  if (!judgement) return pass_quick(call.system_call());
  // Binding comes first, since it makes calls that the filter may forbid.
  const uint32_t kinds = kSandbox | (judgement->forbids(filters::kSpawning) ? kNoNewThreads : 0U);
  if (!on_every_thread && bind(this_fiber(), kinds, "seccomp") == nullptr) return -ENOMEM;
  do_without(*judgement, on_every_thread);
  const long result = pass_quick(call.system_call());
  // Along with such a filter, the kernel gives every thread the caller's no_new_privs.
  if (on_every_thread && result == 0) process_wide |= of(this_fiber()) & kNoNewPrivileges;
  return result;
}

long shim_seccomp(Call& call) {
  return install_filter(call, (call.arg(1) & SECCOMP_FILTER_FLAG_TSYNC) != 0);
}

}  // namespace weft
