#include "shims/process/exec.h"

#include <sys/prctl.h>

#include <algorithm>

#include "core/sched/binding.h"
#include "core/threads/fence.h"
#include "core/threads/kick.h"
#include "core/threads/machines.h"
#include "shims/call/call.h"
#include "shims/signal/new_program.h"

namespace weft {
namespace {

constinit SpinLock<Rank::exec> one_at_a_time;

void hold_others() {
  exec::holds_others.store(true);
  fence_all_threads();
  fibers.for_each([](Fiber& fiber) { fiber.attend_to(kFullExit); });
  fence_all_threads();  // the exit has none between leaving weft and reading the attention bits
  for (Machine& machine : machines) {
    spin_until([&machine] {
      const Fiber* fiber = machine.fiber();
      if (fiber == nullptr || !fiber->in_program()) return true;
      kick(machine, *fiber, false);
      return false;
    });
  }
}

void release_others(SignalSet ignored) {
  for (const Machine& machine : machines) {
    const bool owed_a_kick = machine.thread.is_alive() && machine.call.read().kicked();
    if (owed_a_kick && (ignored & bit_of(SIGURG)) != 0 && &machine != &this_machine()) {
      send_kick(machine);
    }
  }
  exec::holds_others.store(false);
}

}  // namespace

long shim_exec(Call& call) {
  Fiber& fiber = this_fiber();
  if (fiber.needs(kSignal) && signals::due(fiber)) return kRestartAlways;
  // Every other kernel thread ends, and the fiber's children would take that for its death.
  const HomeVisit visit;
  const WithoutProcessor may_block(call.number());
  const Locked locked(one_at_a_time);
  const SignalSet ignored = signals::ignored_but_caught();
  const bool endangers_others = (ignored & ~signals::kRaisedByCalls) != 0;
  const KicksHeldOff so_that_none_stays_pending;
  const sys::SignalsBlocked restores_the_mask;
  if (endangers_others) hold_others();
  const uint32_t own_slack = task_of(fiber).identity.timer_slack();
  const long slack_before = own_slack != 0 ? sys::call(SYS_prctl, PR_GET_TIMERSLACK) : 0;
  if (own_slack != 0) sys::call(SYS_prctl, PR_SET_TIMERSLACK, own_slack);
  const long result = signals::exec_with_signals(fiber, call.system_call(), ignored);
  if (own_slack != 0) sys::call(SYS_prctl, PR_SET_TIMERSLACK, std::max(slack_before, 0L));
  if (endangers_others) release_others(ignored);
  return result;
}

}  // namespace weft
