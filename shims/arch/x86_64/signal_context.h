// The frame that a handler finds on its stack. It is the kernel's own, bit for bit, so that a
// handler may return in a forked child, and one that began before activation may return to weft.
#pragma once

#include <csignal>
#include <span>

#include "core/arch/x86_64/frame.h"
#include "core/arch/x86_64/vector_state.h"

namespace weft::signals {

// What the processor says of a fault, beside the siginfo.
struct FaultRegisters {
  long error = 0;
  long trap = 0;
  long address = 0;
};

// The kernel's struct ucontext.
struct Context {
  uint64_t flags = 0;
  uint64_t link = 0;
  stack_t stack{};
  Frame registers{};
  std::array<uint16_t, 4> segments{};
  long error = 0;
  long trap = 0;
  uint64_t old_mask = 0;
  long fault_address = 0;
  vectors::Image* vectors = nullptr;
  std::array<uint64_t, 8> reserved{};
  uint64_t mask = 0;

  [[nodiscard]] FaultRegisters fault() const { return {error, trap, fault_address}; }

  // Of the x87 registers and xmm0 to xmm15, in a context that the kernel has made.
  [[nodiscard]] uint64_t digest_of_vectors() const {
    constexpr size_t kFirstWord = 4;
    constexpr size_t kWords = 48;
    uint64_t digest = 0;
    for (const uint64_t word :
         std::span(reinterpret_cast<const uint64_t*>(vectors) + kFirstWord, kWords)) {
      digest = digest * 31 + word;
    }
    return digest;
  }
};

// The state of a thread as the kernel would hold it. Saves the vector registers in `area`.
Context capture_context(const Frame& frame, vectors::Area& area, const stack_t& stack,
                        uint64_t mask);

// One delivery of a signal to a handler.
struct HandlerCall {
  uintptr_t handler;
  uintptr_t restorer;
  const siginfo_t& info;
  FaultRegisters fault;
};

// The lowest address that the frame for this context takes on a stack that is free below `top`.
uintptr_t bottom_of_handler_frame(const Context& context, uintptr_t top);

// Writes that frame, and makes `frame` enter the handler. False if the stack is unusable.
bool enter_handler(const HandlerCall& call, Context context, uintptr_t top, Frame& frame);

// For rt_sigreturn, called with `frame`. Each is false if the program's memory is unreadable.
bool read_context(const Frame& frame, Context& context);
bool load_registers(const Context& context, vectors::Area& area, Frame& frame);

// Leaves weft for good: the kernel loads the registers, the mask and the alternate stack at once.
[[noreturn]] void resume_natively(const Context& context, uintptr_t thread_pointer);

}  // namespace weft::signals
