// A thread's integer registers, as an unwinder wants them.
#pragma once

#include <libunwind-x86_64.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace weft::command {

using Registers = std::array<uint64_t, UNW_X86_64_RIP + 1>;  // by libunwind's numbers

// From a Frame or from ptrace, whose fields have the same names.
template <class Saved>
Registers registers_in(const Saved& saved) {
  const std::array words{saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi, saved.rdi,
                         saved.rbp, saved.rsp, saved.r8,  saved.r9,  saved.r10, saved.r11,
                         saved.r12, saved.r13, saved.r14, saved.r15, saved.rip};
  Registers registers{};
  std::ranges::copy(words, registers.begin());
  return registers;
}

}  // namespace weft::command
