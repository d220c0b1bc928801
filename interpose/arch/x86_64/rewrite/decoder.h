// What the patcher needs to know about one instruction. Zydis does the decoding.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::patch {

inline constexpr size_t kLongestInstruction = 15;

enum class InstructionKind : uint8_t {
  invalid,
  plain,        // means the same at any address, once a rip-relative operand is adjusted
  nop,          // plain too
  breakpoint,   // int3, which also serves as padding
  conditional,  // jcc
  jump,         // direct
  table_jump,   // indirect, and possibly to a place in the same function
  leave,        // ret, or a tail call through a rip-relative pointer
  call,
  landing,  // endbr64
  fixed,    // any other that must stay where it is: syscall, loop, ud2...
};

constexpr bool movable(InstructionKind kind) {
  return kind == InstructionKind::plain || kind == InstructionKind::nop;
}
constexpr bool falls_through(InstructionKind kind) {
  return kind != InstructionKind::jump && kind != InstructionKind::table_jump &&
         kind != InstructionKind::leave;
}

struct Instruction {
  uintptr_t address = 0;
  uintptr_t target = 0;  // of a direct branch or call, or of a rip-relative operand
  InstructionKind kind = InstructionKind::invalid;
  uint8_t length = 0;
  uint8_t rip_offset = 0;   // where the displacement of a rip-relative operand is; 0 for none
  uint8_t condition = 0;    // of a conditional: the low four bits of its opcode
  bool beyond_sse = false;  // uses x87, MMX, AVX or later registers
  bool counts_in_memory = false;

  uintptr_t end() const { return address + length; }
  bool branches_directly() const { return target != 0 && rip_offset == 0; }
};

// Runs as ordinary program code. Returns null, or why there is no decoder.
const char* load_decoder();

// Reads no byte at or after `limit`. May clobber vector registers.
Instruction decode(uintptr_t address, uintptr_t limit);

}  // namespace weft::patch
