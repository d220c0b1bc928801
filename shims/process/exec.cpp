#include "shims/process/exec.h"

#include <sys/prctl.h>

#include "core/sched/home.h"
#include "core/threads/kick.h"
#include "shims/call/call.h"
#include "shims/signal/kernel_queue.h"

namespace weft {
namespace {

constinit int first_death_signal = 0;
constinit SpinLock one_at_a_time;

void hold_others() {
  exec::holds_others.store(true);
  fence_all_threads();
  fibers.find_if([](Fiber& fiber) {
    fiber.attend_to(kFullExit);
    return false;
  });
  fence_all_threads();  // the exit has none between clearing `in_weft` and reading the attention
  for (Machine* each = roster::first(); each != nullptr; each = each->next_in_roster) {
    spin_until([each] {
      if (each->in_weft.load()) return true;
      if (const Fiber* fiber = each->fiber.load()) kick(*each, *fiber, false);
      return false;
    });
  }
}

void release_others(SignalSet ignored) {
  for (Machine* each = roster::first(); each != nullptr; each = each->next_in_roster) {
    const bool owed_a_kick = each->alive.load() && (each->status.load() & kKicked) != 0;
    if (owed_a_kick && (ignored & bit_of(SIGURG)) != 0 && each != &this_machine()) {
      send_kick(*each);
    }
  }
  exec::holds_others.store(false);
}

// Makes the call with the fiber's mask and pending signals in the kernel thread.
long exec_with_signals(Fiber& fiber, const Call& call) {
  const Locked locked(one_at_a_time);
  const SignalSet mask = task_of(fiber).mask.load(relaxed);
  const SignalSet ignored = signals::ignored_but_caught();
  const bool endangers_others = (ignored & ~signals::kRaisedByCalls) != 0;
  const KicksHeldOff so_that_none_stays_pending;
  const sys::SignalsBlocked restores_the_mask;
  if (endangers_others) hold_others();
  signals::ignore_in_kernel(ignored);
  const SignalSet carried = signals::spill(fiber, mask);
  signals::set_kernel_mask(SIG_SETMASK, mask);
  const long result = fiber.needs(kSignal) ? kRestartAlways : pass_quick(call.system_call());
  signals::set_kernel_mask(SIG_SETMASK, ~0UL);
  signals::unspill(fiber, carried);
  signals::catch_again(ignored);
  if (endangers_others) release_others(ignored);
  return result;
}

}  // namespace

void exec::reset() {
  sys::call(SYS_prctl, PR_GET_PDEATHSIG, &first_death_signal);
  one_at_a_time.unlock();
  holds_others.store(false);
}

int exec::parent_death_signal() { return first_death_signal; }

long shim_exec(Call& call) {
  Fiber& fiber = this_fiber();
  if (fiber.needs(kSignal) && signals::due(fiber)) return kRestartAlways;
  // Every other kernel thread ends, and the fiber's children would take that for its death.
  if (fiber.home.load() != nullptr) go_home();
  give_up_processor(call.number());
  const bool carries_death_signal =
      first_death_signal != 0 && &fiber == fibers.main() && this_machine().role != Role::home;
  if (carries_death_signal) sys::call(SYS_prctl, PR_SET_PDEATHSIG, first_death_signal);
  const long result = exec_with_signals(fiber, call);
  if (carries_death_signal) sys::call(SYS_prctl, PR_SET_PDEATHSIG, 0);
  regain_processor();
  leave_home();
  return result;
}

}  // namespace weft
