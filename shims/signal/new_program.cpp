#include "shims/signal/new_program.h"

#include "shims/call/call.h"
#include "shims/signal/handler_frame.h"
#include "shims/signal/kernel_queue.h"

namespace weft::signals {

void ForChild::capture(Fiber& fiber, const Frame& frame, bool runs_beside_parent) {
  context_ = make_context(fiber, frame, state_of(fiber).mask.blocked());
  if (runs_beside_parent) {
    context_.vectors = nullptr;
    context_.stack = {nullptr, SS_DISABLE, 0};
  }
  const Locked locked(lock);
  actions_ = actions;
}

void ForChild::restore_actions(bool only_ignored) const {
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    const Action& action = actions_[signal];
    const bool was_reset = (action.flags & SA_RESETHAND) != 0;
    if ((needs_our_handler(signal, action) || was_reset) &&
        (!only_ignored || action.handler == Action::kIgnore)) {
      set_kernel_action(signal, action);
    }
  }
}

void ForChild::resume(uintptr_t thread_pointer) const { resume_natively(context_, thread_pointer); }

// The kernel discards a pending signal whose action becomes one that ignores it, even if it is
// blocked. It holds none of kCaught, and no other's action changes in that way.
void give_process_back() {
  const Locked locked(lock);
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    if (needs_our_handler(signal, actions[signal])) set_kernel_action(signal, actions[signal]);
  }
  for (SignalInfo info; process.caught.take(info) || process.pending.pop(~0UL, info);) {
    FullSignalInfo full{info};
    full.padding = 0;
    sys::call(SYS_rt_sigqueueinfo, this_machine().tid(), info.signal, &full);
  }
}

void give_thread_back(Fiber& fiber) { move_to_kernel(fiber, ~0UL); }

Dispositions dispositions() {
  const Locked locked(lock);
  Dispositions all;
  for_each_signal(~0UL, [&](int signal) {
    const auto handler = actions[signal].handler;
    if (handler != Action::kDefault)
      (handler == Action::kIgnore ? all.ignored : all.handled) |= bit_of(signal);
  });
  return all;
}

SignalSet ignored_but_caught() { return dispositions().ignored & kCaught; }

long exec_with_signals(Fiber& fiber, const SystemCall& call, SignalSet ignored) {
  const SignalSet mask = state_of(fiber).mask.blocked();
  for_each_signal(ignored, [](int signal) { set_kernel_action(signal, {Action::kIgnore}); });
  const SignalSet carried = move_to_kernel(fiber, mask);
  sys::set_signal_mask(SIG_SETMASK, mask);
  const long result = fiber.needs(kSignal) ? kRestartAlways : pass_quick(call);
  sys::set_signal_mask(SIG_SETMASK, ~0UL);
  take_back(fiber, carried);
  const Locked locked(lock);
  for_each_signal(ignored, install);
  return result;
}

}  // namespace weft::signals
