// The machine state of a switch: Boost's jump, and what that jump leaves out.
#pragma once

#include <boost/context/detail/fcontext.hpp>

#include "core/arch/x86_64/vector_state.h"
#include "core/model/machine.h"

namespace weft {

// jump_fcontext returns by an indirect jump. Entering it by `call` would unbalance the processor's
// return predictor, and make every return after a switch a miss. Returns the context left behind.
[[gnu::always_inline]] inline void* jump_to(void* context) {
  void* from = nullptr;
  asm volatile(
      "lea 1f(%%rip), %%rax\n"
      "push %%rax\n"
      "jmp jump_fcontext@PLT\n"
      "1:"
      : "=a"(from), "+D"(context)
      :
      : "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "memory", "cc");
  return from;
}

inline uintptr_t thread_pointer() {
  uintptr_t base = 0;
  asm volatile("rdfsbase %0" : "=r"(base));
  return base;
}

inline void set_thread_pointer(uintptr_t base) { asm volatile("wrfsbase %0" : : "r"(base)); }

// Lives on a fiber's stack while it is switched out.
class SavedRegisters {
 public:
  [[gnu::always_inline]] SavedRegisters(Fiber& fiber, Machine& machine) {
    fiber.thread_pointer = thread_pointer();
    if (fiber.live_vectors == LiveVectors::sse) {
      asm volatile(
          ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
          "movaps %%xmm\\n, 16*\\n(%0)\n"
          ".endr"
          :
          : "r"(&sse_)
          : "memory");
    } else if (fiber.live_vectors == LiveVectors::all) {
      vectors::set_aside(fiber.side());
    }
    machine.x87_status = fiber.x87_status = vectors::x87_exceptions();
    if (vectors::protection_keys_in_use.load(relaxed)) fiber.pkru = vectors::read_pkru();
  }

  [[gnu::always_inline]] void restore(Fiber& fiber, const Machine& machine) {
    restore_status(fiber, machine);
    if (fiber.live_vectors == LiveVectors::sse) {
      asm volatile(
          ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
          "movaps 16*\\n(%0), %%xmm\\n\n"
          ".endr"
          :
          : "r"(&sse_)
          : "memory");
    } else if (fiber.live_vectors == LiveVectors::all) {
      vectors::take_back(fiber.side());
    }
  }

  // All that a new fiber needs.
  static void restore_status(const Fiber& fiber, const Machine& machine) {
    if (fiber.x87_status != machine.x87_status) vectors::set_x87_exceptions(fiber.x87_status);
    if (vectors::protection_keys_in_use.load(relaxed)) vectors::write_pkru(fiber.pkru);
  }

 private:
  alignas(16) std::array<std::byte, 256> sse_;
};

}  // namespace weft
