// A system call that a signal handler can call off, also in the instant before it begins.
#pragma once

#include "core/arch/x86_64/frame.h"

extern "C" {
extern const char weft_call_test[], weft_call_end[];
}

namespace weft {

struct Fiber;

extern "C" long weft_call_on_stack(const SystemCall* call, const Fiber* fiber, uintptr_t stack);

// Returns kRestartAlways instead if the fiber needs kSignal.
//
// The kernel spoils the processor's return predictor, so each return after a system call costs
// about 8 ns. Hence this way into weft_call, and the inlining of what leads to it.
[[gnu::always_inline]] inline long call_unless_signalled(const SystemCall* call,
                                                         const Fiber* fiber) {
  long result = 0;
  asm volatile(
      "lea 1f(%%rip), %%rax\n"
      "push %%rax\n"
      "jmp weft_call\n"
      "1:"
      : "=a"(result), "+D"(call), "+S"(fiber)
      :
      : "rcx", "rdx", "r8", "r9", "r10", "r11", "memory", "cc");
  return result;
}

// For signal handlers. If the interrupted code is about to make or to restart that call, makes it
// return a restart code instead. True if the call has just returned, so that its result stands.
inline bool call_off(Frame& interrupted) {
  const auto end = reinterpret_cast<long>(weft_call_end);
  if (interrupted.rip < reinterpret_cast<long>(weft_call_test) || interrupted.rip >= end) {
    return interrupted.rip == end;
  }
  interrupted.rax = interrupted.rcx == end ? kRestartIfAsked : kRestartAlways;
  interrupted.rip = end;
  return false;
}

}  // namespace weft
