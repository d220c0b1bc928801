// Entering and leaving the program's handlers, on its stack or on its alternate one.
#pragma once

#include "shims/signal/pending.h"

namespace weft::signals {

// Makes `frame` enter the handler, which will return with `mask`. False if the stack is unusable.
bool push_frame(Fiber& fiber, Frame& frame, const Action& action, const Fault& signal,
                SignalSet mask);

// Undoes that, as rt_sigreturn does. False if the frame is unreadable.
bool pop_frame(Fiber& fiber, Frame& frame);

// The state of the fiber as the kernel would hold it. Its vectors lie in the side area.
Context make_context(Fiber& fiber, const Frame& frame, SignalSet mask);

// The alternate stack as sigaltstack reports and changes it, for code that runs at `stack_pointer`.
stack_t describe_alternate_stack(Fiber& fiber, uintptr_t stack_pointer);
long set_alternate_stack(Fiber& fiber, const stack_t& stack, uintptr_t stack_pointer);

}  // namespace weft::signals
