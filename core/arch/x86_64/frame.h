// The program's registers at the moment when it entered weft.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arch/x86_64/layout.h"
#include "core/arch/x86_64/syscall.h"

namespace weft {

inline constexpr long kSyscallLength = 2;
inline constexpr uint16_t kPause = 0x90f3;
// What a function may use below the stack pointer.
inline constexpr long kRedZone = 128;
// What a call puts on the stack.
inline constexpr long kReturnAddressSize = 8;

// In the order of the kernel's mcontext. Only code under arch/ names the registers.
struct Frame {
  long r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, flags;

  bool operator==(const Frame&) const = default;

  // Both are in one short loop, and no register has changed. No computation looks like that.
  [[nodiscard]] bool repeats(Frame earlier) const {
    const long distance = rip - earlier.rip;
    earlier.rip = rip;
    earlier.flags = flags;
    return distance > -128 && distance < 128 && earlier == *this;
  }

  // During a system call, this is the address after the instruction.
  [[nodiscard]] uintptr_t program_counter() const { return rip; }
  void set_program_counter(uintptr_t address) { rip = static_cast<long>(address); }
  [[nodiscard]] uintptr_t stack_pointer() const { return rsp; }
  void set_stack_pointer(uintptr_t address) { rsp = static_cast<long>(address); }

  // The result takes the place of the number.
  [[nodiscard]] long number() const { return static_cast<int>(rax); }
  [[nodiscard]] long result() const { return rax; }
  void set_result(long result) { rax = result; }

  [[nodiscard]] long argument(size_t index) const {
    return index == 0   ? rdi
           : index == 1 ? rsi
           : index == 2 ? rdx
           : index == 3 ? r10
           : index == 4 ? r8
                        : r9;
  }

  // A copy to edit: the program's own registers must come back unchanged.
  [[nodiscard]] SystemCall system_call() const { return {number(), {rdi, rsi, rdx, r10, r8, r9}}; }

  [[nodiscard]] uintptr_t call_site() const { return rip - kSyscallLength; }
  // The trap flag, with which a program has itself signalled after each instruction.
  static constexpr long kTrapFlag = 0x100;
  void set_single_stepping() { flags |= kTrapFlag; }
  void stop_single_stepping() { flags &= ~kTrapFlag; }

  // For a call that has no result yet.
  void restart_call() { rip -= kSyscallLength; }

  // Where a frame goes on a stack that is in use down to `stack_pointer`, as the gate places it.
  static Frame* below(uintptr_t stack_pointer) {
    return reinterpret_cast<Frame*>((stack_pointer - kRedZone) & -16UL) - 1;
  }
};

static_assert(sizeof(Frame) == FRAME_SIZE && offsetof(Frame, rdi) == FRAME_RDI &&
              offsetof(Frame, rax) == FRAME_RAX && offsetof(Frame, rip) == FRAME_RIP);

// The code on both sides of the program counter. An interrupt nearly always finds a spin-wait just
// after its `pause`, as that is by far its slowest instruction.
class PauseProbe {
 public:
  static const PauseProbe* around(const Frame& at) {
    return reinterpret_cast<const PauseProbe*>(at.program_counter() - sizeof(before_));
  }
  // The address of the `pause`, or 0.
  [[nodiscard]] uintptr_t find_pause(const Frame& at) const {
    if (before_ == kPause) return at.program_counter() - sizeof(before_);
    return at_ == kPause ? at.program_counter() : 0;
  }

 private:
  uint16_t before_ = 0;
  uint16_t at_ = 0;
};

}  // namespace weft
