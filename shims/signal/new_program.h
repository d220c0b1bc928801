// What a child process, the program after an exec, or a thread that weft gives back gets of this
// fiber's signals. The kernel must hold all of it, as weft is not there to ask.
#pragma once

#include "shims/arch/x86_64/signal_context.h"
#include "shims/signal/actions.h"

namespace weft::signals {

// A copy, as the parent's state goes on changing.
class ForChild {
 public:
  // The child will go on from `frame`. One that runs beside its parent in the same memory gets no
  // alternate stack, and no vector registers, which lie in the fiber's side area.
  void capture(Fiber& fiber, const Frame& frame, bool runs_beside_parent);

  // In the child. With `only_ignored`, it has no handlers to replace.
  void restore_actions(bool only_ignored) const;
  [[noreturn]] void resume(uintptr_t thread_pointer) const;

 private:
  Actions actions_;
  Context context_;
};

// As weft withdraws, with all signals blocked in every thread: once for the process, and then by
// each thread, on its home.
void give_process_back();
void give_thread_back(Fiber& fiber);

// exec keeps a signal ignored, but weft catches some that the program ignores.
SignalSet ignored_but_caught();

// Makes the call with the fiber's mask and pending signals in the kernel thread, and with `ignored`
// really ignored. All signals must be blocked. If it fails, everything is as before.
long exec_with_signals(Fiber& fiber, const SystemCall& call, SignalSet ignored);

}  // namespace weft::signals
