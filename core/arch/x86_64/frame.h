// The program's registers at the moment when it entered weft.
#pragma once

#include <cstddef>

#include "core/arch/x86_64/layout.h"

namespace weft {

// In the order of the kernel's mcontext. During a system call, rax holds its number and rip the
// address after the `syscall` instruction.
struct Frame {
  long r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, flags;

  bool operator==(const Frame&) const = default;
};

inline constexpr long kSyscallLength = 2;
inline constexpr long kRedZone = 128;

static_assert(sizeof(Frame) == FRAME_SIZE && offsetof(Frame, rdi) == FRAME_RDI &&
              offsetof(Frame, rax) == FRAME_RAX && offsetof(Frame, rip) == FRAME_RIP);

}  // namespace weft
