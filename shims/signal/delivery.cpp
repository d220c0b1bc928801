#include "shims/signal/delivery.h"

#include <cerrno>

#include "core/poll/signal_watch.h"
#include "core/sched/binding.h"
#include "shims/kernel_state/kinds.h"
#include "shims/report/report.h"
#include "shims/signal/handler_frame.h"
#include "shims/signal/kernel_queue.h"
#include "shims/signal/router.h"
#include "shims/signal/samples.h"

namespace weft::signals {
namespace {

// Whether a caught signal is for the fiber that it has interrupted, or else for the process.
bool is_aimed_at(Fiber& fiber, const SignalInfo& info) {
  const SignalSet bit = bit_of(info.signal);
  // A system call raises its signal as the process's own kill() would, which never gets this far.
  if (info.code == SI_USER) return (kRaisedByCalls & bit) != 0 && info.pid == fibers.pid();
  return info.code == SI_TKILL || (state_of(fiber).places.directed() & bit) != 0;
}

// The kernel takes the signal with the program's own registers, so the core dump shows those.
[[noreturn]] void die(Fiber& fiber, const Frame& frame, const SignalInfo& info) {
  report::at_end(true);
  sys::set_signal_mask(SIG_SETMASK, ~0UL);
  lock.lock();  // for good: nobody may install a handler now
  set_kernel_action(info.signal, {});
  queue_in_kernel(info);
  resume_natively(make_context(fiber, frame, ~bit_of(info.signal)), fiber.program_thread_pointer());
}

// `action` is the first handler to run, if any does.
void settle_call(Fiber& fiber, Frame& frame, const Action* action) {
  const long code = task_of(fiber).call.take_restart();
  if (code == 0) return;
  // A call that replaces the mask has begun by doing so.
  const bool restarts = action == nullptr ||
                        (code == kRestartAlways && !state_of(fiber).mask.has_saved()) ||
                        (code == kRestartIfAsked && (action->flags & SA_RESTART) != 0);
  restarts ? frame.restart_call() : frame.set_result(-EINTR);
}

void restore_mask(Fiber& fiber) {
  if (const auto saved = state_of(fiber).mask.take_saved()) set_mask(fiber, *saved);
}

void run_handler(Fiber& fiber, Frame& frame, const Action& action, const Fault& signal) {
  SignalState& state = state_of(fiber);
  const int number = signal.info.signal;
  settle_call(fiber, frame, &action);
  if (!push_frame(fiber, frame, action, signal, state.mask.after_handler())) {
    const SignalInfo no_stack{.signal = SIGSEGV, .code = SI_KERNEL};
    if (number == SIGSEGV) die(fiber, frame, no_stack);
    return force(fiber, no_stack);
  }
  state.mask.take_saved();  // the frame has it now
  task_of(fiber).call.set_has_kept_deadline(false);
  state.handlers.count((action.flags & SA_RESTART) != 0);
  const SignalSet deferred = (action.flags & SA_NODEFER) != 0 ? 0 : bit_of(number);
  set_mask(fiber, state.mask.blocked() | action.mask | deferred);
}

void act(Fiber& fiber, Frame& frame, const Fault& signal, bool forced) {
  const int number = signal.info.signal;
  Action action;
  Effect effect{};
  {
    const Locked locked(lock);
    action = actions[number];
    effect = effect_of(number);
    if (effect == Effect::handler && (action.flags & SA_RESETHAND) != 0) {
      reset_handler(number);
    }
    if (effect == Effect::stop) {
      queue_in_kernel(signal.info);
      let_kernel_act(number);
    }
  }
  const bool blocked = (state_of(fiber).mask.blocked() & bit_of(number)) != 0;
  if (effect == Effect::death || (forced && (blocked || effect != Effect::handler))) {
    die(fiber, frame, signal.info);
  }
  if (effect != Effect::handler) return;
  if ((action.flags & SA_RESETHAND) == 0) note_sample(signal.info);
  run_handler(fiber, frame, action, signal);
}

}  // namespace

void take_over(Fiber& main, SignalSet mask, void (*handler)(int, siginfo_t*, void*),
               void (*restorer)()) {
  SignalState& state = state_of(main);
  state.mask.set_blocked(mask);
  sys::call(SYS_sigaltstack, nullptr, &state.alternate_stack);
  state.alternate_stack.ss_flags &= ~SS_ONSTACK;
  has_alternate_stacks = state.alternate_stack.ss_size != 0;
  state.life.begin();
  {
    const Locked locked(lock);
    update_watch();
    adopt_actions(handler, restorer);
  }

  SignalSet pending = 0;
  sys::call(SYS_rt_sigpending, &pending, sizeof pending);
  if (pending != 0) take_back(main, pending);
  main.attend_to(kSignal);
}

void receive(Machine& machine, const SignalInfo& info, SignalSet& mask, bool was_running) {
  const SignalSet bit = bit_of(info.signal);
  Fiber* fiber = machine.fiber();
  if ((kSamples & bit) != 0 && machine.role() == Role::worker) {
    if (!was_running || (state_of(*fiber).mask.blocked() & bit) != 0) fiber = nullptr;
  } else if ((kCaught & bit) == 0) {
    mask |= bit;  // until its slot is free again
    unblocked_on(machine).fetch_and(~bit);
  } else if (fiber != nullptr && !is_aimed_at(*fiber, info)) {
    fiber = nullptr;
  }
  if (fiber == nullptr) {
    SignalInfo unclaimed = info;
    unclaimed.padding = machine.role() == Role::home ? machine.tid() : fibers.pid();
    process.caught.put(unclaimed);
    return signal_watch::look_soon();
  }
  area_of(*fiber).caught.put(info);
  state_of(*fiber).places.note_caught();
  fiber->attend_to(kSignal);
  // Such a fiber is never `parked`, so it needs no queueing.
  if (machine.runs_one_fiber()) fiber->parking.notify_from_handler();
}

void force(Fiber& fiber, const SignalInfo& info, const FaultRegisters& registers) {
  area_of(fiber).fault = {info, registers};
  state_of(fiber).places.note_fault();
  fiber.attend_to(kSignal);
}

void stop_catching(int signal) { set_kernel_action(signal, {}); }

bool deliver(Fiber& fiber, Frame& frame) {
  SignalPlaces& places = state_of(fiber).places;
  const SignalArea& area = area_of(fiber);
  if (!task_of(fiber).call.is_interrupted() && frame.result() != -EINTR && !places.has_chosen()) {
    restore_mask(fiber);
  }
  while (fiber.needs(kSignal) && due(fiber)) {
    if (places.take_fault()) {
      act(fiber, frame, Fault(area.fault), true);
    } else if (places.take_chosen()) {
      act(fiber, frame, {area.chosen}, false);
    } else if (bind(fiber, kernel_state::kSignalfd, "signalfd") != nullptr) {
      return false;
    } else {
      fiber.take(kSignal);  // the kernel has no thread to spare; the signal stays pending here
    }
  }
  settle_call(fiber, frame, nullptr);
  restore_mask(fiber);
  return true;
}

void show_to_signalfd(Fiber& fiber) {
  sync_home_mask(fiber);
  move_to_kernel(fiber, owed_to_signalfd(fiber));
}

}  // namespace weft::signals
