// The frame that a handler finds on its stack. It is the kernel's own, bit for bit, so that a
// handler may return in a forked child, and one that began before activation may return to weft.
#pragma once

#include "shims/signal/router.h"

namespace weft::signals {

inline constexpr unsigned kAutoDisarm = 1U << 31;

// The kernel's struct ucontext.
struct Context {
  uint64_t flags = 0;
  uint64_t link = 0;
  stack_t stack{};
  Frame registers{};
  std::array<uint16_t, 4> segments{};
  long error = 0;
  long trap = 0;
  SignalSet old_mask = 0;
  long fault_address = 0;
  std::byte* vectors = nullptr;
  std::array<uint64_t, 8> reserved{};
  SignalSet mask = 0;
};

// Makes `frame` enter the handler, which will return with `mask`. False if the stack is unusable.
bool push_frame(Fiber& fiber, Frame& frame, const Action& action, const Fault& signal,
                SignalSet mask);

// Undoes that, as rt_sigreturn does. False if the frame is unreadable.
bool pop_frame(Fiber& fiber, Frame& frame);

// The state of the fiber as the kernel would hold it. Its vectors lie in the side area.
Context make_context(Fiber& fiber, const Frame& frame, SignalSet mask);

// Leaves weft for good: the kernel loads the registers, the mask and the alternate stack at once.
[[noreturn]] void resume_natively(const Context& context);

// The alternate stack as sigaltstack reports and changes it, for code that runs at `stack_pointer`.
stack_t describe_signal_stack(const Task& task, uintptr_t stack_pointer);
long set_signal_stack(Fiber& fiber, const stack_t& stack, uintptr_t stack_pointer);

}  // namespace weft::signals
