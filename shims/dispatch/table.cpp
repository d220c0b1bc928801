#include "shims/dispatch/table.h"

#include "core/sched/binding.h"
#include "core/sched/placement.h"
#include "core/sched/switch.h"
#include "shims/call/user_memory.h"
#include "shims/io/files.h"
#include "shims/kernel_state/kinds.h"
#include "shims/process/exec.h"
#include "shims/signal/delivery.h"
#include "shims/signal/kernel_queue.h"
#include "shims/signal/samples.h"
#include "shims/thread/scheduling.h"
#include "shims/time/socket_timeouts.h"
#include "shims/withdrawal/rights.h"
#include "shims/withdrawal/withdraw.h"

namespace weft {
namespace {

[[gnu::flatten]] long pass_unknown(Call& call) {
  if (call.number() != kNoCall && call.number() != kSpinCall) return pass(call);
  if (call.number() == kSpinCall) yield_in_spin();
  return -ENOSYS;
}

constexpr auto kShims = [] {
  std::array<long (*)(Call&), 512> shims{};
  shims.fill(pass_unknown);
#define CALL(name, shim) shims[SYS_##name] = shim;
#include "shims/call/calls.def"
#undef CALL
  return shims;
}();

[[gnu::always_inline]] inline long run_shim(Call& call) {
  const auto number = static_cast<size_t>(call.number());
  return number < kShims.size() ? kShims[number](call) : pass_unknown(call);
}

// Other threads may take the room that has been found. The error has other causes too, though.
[[gnu::cold]] long retry_with_more_descriptors(Call& call) {
  constexpr int kMostTries = 3;
  long result = -EMFILE;
  for (int tries = 0; tries < kMostTries && result == -EMFILE; ++tries) {
    const files::Shortage shortage = files::relieve_shortage(call);
    if (shortage == files::Shortage::stands) break;
    result = shortage == files::Shortage::may_be_over ? run_shim(call) : kRestartAlways;
  }
  return result;
}

void sync_samples(Fiber& fiber) {
  if (signals::samples_seen.load(relaxed) != 0) [[unlikely]] {
    signals::sync_sample_mask(fiber);
  }
}

void settle(Call& call, long result) {
  if (is_restart(result)) [[unlikely]] {
    if (result == kRestartIfNoHandler) socket_timeouts::keep(call);
    this_task().call.set_restart(result);
    this_fiber().attend_to(kFullExit);
  } else {
    call.set_result(result);
  }
}

// Every call that starts again comes this way, and may not have needed the deadline that it kept.
void dispatch_put_off(Call& call) {
  CallState& state = this_task().call;
  const long result = state.has_kept_deadline() ? socket_timeouts::wait_out(call) : 0;
  result != 0 ? settle(call, result) : dispatch(call);
  if (!state.is_interrupted()) state.set_has_kept_deadline(false);
}

Sight sight_at(Fiber& fiber, const Frame& at) {
  if (clock_code.contains(at.program_counter())) return Sight::clock;
  return fiber.needs(kSeenSpinning) || find_pause(at) != 0 ? Sight::spin : Sight::work;
}

}  // namespace

uintptr_t find_pause(const Frame& at) {
  PauseProbe probe;
  return read_user(probe, PauseProbe::around(at)) ? probe.find_pause(at) : 0;
}

void dispatch(Call& call) {
  assert_inside_weft();
  WEFT_ASSERT(this_fiber().is_on_side_stack(), "a shim runs on the program's stack");
  sync_samples(this_fiber());
  const long number = call.number();
  long result = run_shim(call);
  if (result == -EMFILE) [[unlikely]] {
    result = retry_with_more_descriptors(call);
  }
  if (signals::any_call_may_raise.load(relaxed)) [[unlikely]] {
    signals::route();
  }
  if (this_fiber().needs(kWithdraw) && number != SYS_rt_sigreturn) [[unlikely]] {
    withdrawal::note_result(call, result);
  }
  if (number != SYS_rt_sigreturn) settle(call, result);
  ranks::assert_none_held();
}

void dispatch_at_base(Call& call) {
  switch (call.number()) {
    case SYS_set_robust_list: return settle(call, shim_set_robust_list(call));
    case SYS_rt_sigprocmask: return settle(call, shim_sigprocmask(call));
    case SYS_madvise: return settle(call, shim_madvise(call));
    case SYS_exit: return settle(call, shim_exit(call));
    default:
      this_task().call.put_off(CallState::PutOff::at_base);
      this_fiber().attend_to(kFullExit);
  }
}

void regain_revoked_processor() {
  if (this_machine().processor() == nullptr && this_fiber().take(kPreempt)) preempt();
}

void finish(Call& call) {
  Fiber& fiber = this_fiber();

  if (task_of(fiber).call.take_put_off()) dispatch_put_off(call);
  fiber.take(kFullExit | kStartAgain);
  if (fiber.take(kSingleStep)) call.set_single_stepping();
  exec::wait_until_over();
  if (fiber.take(kFaultsInVain) && !spare_from_samples())
    bind(fiber, kernel_state::kPageFault, "page_fault");
  obey_binding(fiber);
  if (fiber.take(kMayUnbind) && end_binding_if_restored(fiber)) {
    signals::sync_home_mask(fiber);
    leave_home();
  }
  if (fiber.take(kCheckRights)) rights::check(fiber);
  if (fiber.take(kWithdraw)) withdrawal::withdraw(fiber, call);
  if (fiber.needs(kPreempt | kReconsider)) reconsider_place(fiber, sight_at(fiber, call));
  fiber.take(kSeenSpinning);
  if (fiber.take(kGiveWay)) give_way();
  sync_samples(fiber);
  while (!signals::deliver(fiber, call)) {
    files::stop_watching_epolls();
    signals::show_to_signalfd(fiber);
  }
  WEFT_ASSERT(this_machine().solo_roles != 0, "the program's code is to run on no solo player");
}

}  // namespace weft
