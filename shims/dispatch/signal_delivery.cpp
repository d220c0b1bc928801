#include "shims/dispatch/signal_delivery.h"

#include <cerrno>
#include <utility>

#include "core/sched/home.h"
#include "shims/io/files.h"
#include "shims/report/report.h"
#include "shims/signal/handler_frame.h"
#include "shims/signal/kernel_queue.h"

namespace weft::signals {
namespace {

// The kernel takes the signal with the program's own registers, so the core dump shows those.
[[noreturn]] void die(Fiber& fiber, const Frame& frame, const SignalInfo& info) {
  report::at_end(true);
  set_kernel_mask(SIG_SETMASK, ~0UL);
  lock.lock();  // for good: nobody may install a handler now
  set_kernel_action(info.signal, {});
  queue_in_kernel(info);
  resume_natively(make_context(fiber, frame, ~bit_of(info.signal)));
}

// `action` is the first handler to run, if any does.
void settle_call(Task& task, Frame& frame, const Action* action) {
  const long code = std::exchange(task.restart, 0);
  if (code == 0) return;
  // A call that replaces the mask has begun by doing so.
  const bool restarts = action == nullptr || (code == kRestartAlways && !task.has_saved_mask) ||
                        (code == kRestartIfAsked && (action->flags & SA_RESTART) != 0);
  if (restarts) {
    frame.rip -= kSyscallLength;
  } else {
    frame.rax = -EINTR;
  }
}

void restore_mask(Fiber& fiber) {
  Task& task = task_of(fiber);
  if (std::exchange(task.has_saved_mask, false)) set_mask(fiber, task.saved_mask);
}

void run_handler(Fiber& fiber, Frame& frame, const Action& action, const Fault& signal) {
  Task& task = task_of(fiber);
  const int number = signal.info.signal;
  settle_call(task, frame, &action);
  const SignalSet mask = task.mask.load(relaxed);
  if (!push_frame(fiber, frame, action, signal, task.has_saved_mask ? task.saved_mask : mask)) {
    const SignalInfo no_stack{.signal = SIGSEGV, .code = SI_KERNEL};
    if (number == SIGSEGV) die(fiber, frame, no_stack);
    return force(fiber, {no_stack});
  }
  task.has_saved_mask = false;
  ++task.handlers_run;
  task.last_handler_restarts = (action.flags & SA_RESTART) != 0;
  set_mask(fiber, mask | action.mask | ((action.flags & SA_NODEFER) != 0 ? 0 : bit_of(number)));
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
  const bool blocked = (task_of(fiber).mask.load(relaxed) & bit_of(number)) != 0;
  if (effect == Effect::death || (forced && (blocked || effect != Effect::handler))) {
    die(fiber, frame, signal.info);
  }
  if (effect == Effect::handler) run_handler(fiber, frame, action, signal);
}

}  // namespace

void force(Fiber& fiber, const Fault& fault) {
  area_of(fiber).fault = fault;
  task_of(fiber).has_fault = true;
  fiber.attend_to(kSignal);
}

void deliver(Fiber& fiber, Frame& frame) {
  Task& task = task_of(fiber);
  const SignalArea& area = area_of(fiber);
  if (task.restart == 0 && frame.rax != -EINTR && !task.has_taken_signal) restore_mask(fiber);
  while (fiber.needs(kSignal) && due(fiber)) {
    if (std::exchange(task.has_fault, false)) {
      act(fiber, frame, Fault(area.fault), true);
    } else if (std::exchange(task.has_taken_signal, false)) {
      act(fiber, frame, {area.taken}, false);
    } else if (const SignalSet owed = owed_to_signalfd(fiber);
               bind(fiber, "signalfd", Heredity::own) != nullptr) {
      files::stop_watching_epolls();
      sync_home_mask(fiber);
      spill(fiber, owed);
    } else {
      fiber.take(kSignal);  // the kernel has no thread to spare; the signal stays pending here
    }
  }
  settle_call(task, frame, nullptr);
  restore_mask(fiber);
}

}  // namespace weft::signals
