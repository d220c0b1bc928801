// Assembles the few instructions that the patcher emits.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <span>

#include "core/base/check.h"
#include "core/base/range.h"
#include "interpose/arch/x86_64/rewrite/decoder.h"

namespace weft::patch {

inline constexpr uint8_t kNearJump = 0xe9;   // jmp rel32
inline constexpr uint8_t kShortJump = 0xeb;  // jmp rel8
inline constexpr size_t kNearJumpSize = 5;
inline constexpr size_t kShortJumpSize = 2;

// Where the `jmp rel32` at `address` leads; 0 if something else is there.
inline uintptr_t near_jump_target(uintptr_t address) {
  if (peek<uint8_t>(address) != kNearJump) return 0;
  return address + kNearJumpSize + peek<int32_t>(address + 1);
}

// Machine code that is meant to run at a given address, and is not there yet.
class Code {
 public:
  static constexpr size_t kCapacity = 72;

  explicit Code(uintptr_t address) : address_(address) {}

  // A jump that takes the place of whole instructions. Nops fill the rest, so that the function
  // can still be decoded from its start.
  static Code jump_over(Range instructions, uintptr_t target) {
    Code code(instructions.begin);
    if (instructions.size() >= kNearJumpSize) {
      code.add({kNearJump}).add_offset_to(target);
    } else {
      code.add({kShortJump}).add_offset_to<int8_t>(target);
    }
    while (code.size_ < instructions.size()) code.add({0x90});
    return code;
  }

  Code& add(std::initializer_list<uint8_t> bytes) { return append(bytes.begin(), bytes.size()); }

  template <class T>
  Code& add_value(T value) {
    return append(&value, sizeof value);
  }

  // The displacement to `target`, in an instruction that has `bytes_after` more bytes.
  template <class Offset = int32_t>
  Code& add_offset_to(uintptr_t target, size_t bytes_after = 0) {
    const auto offset = static_cast<intptr_t>(target - range().end - sizeof(Offset) - bytes_after);
    if (offset != static_cast<Offset>(offset)) reaches_ = false;
    return add_value(static_cast<Offset>(offset));
  }

  // The condition is the low four bits of a jcc's opcode.
  Code& add_branch(uint8_t condition, uintptr_t target) {
    return add({0x0f, static_cast<uint8_t>(0x80 | condition)}).add_offset_to(target);
  }

  // A copy with the same operands. It has the same length too, unless it is a short branch.
  Code& add_copy(const Instruction& instruction) {
    if (instruction.kind == InstructionKind::conditional)
      return add_branch(instruction.condition, instruction.target);
    if (instruction.kind == InstructionKind::jump)
      return add({kNearJump}).add_offset_to(instruction.target);
    const auto* bytes = reinterpret_cast<const uint8_t*>(instruction.address);
    if (instruction.rip_offset == 0) return append(bytes, instruction.length);
    const size_t rest = instruction.rip_offset + sizeof(int32_t);
    append(bytes, instruction.rip_offset);
    add_offset_to(instruction.target, instruction.length - rest);
    return append(bytes + rest, instruction.length - rest);
  }

  // False if some target was too far away for its displacement.
  bool reaches() const { return reaches_; }
  Range range() const { return {address_, address_ + size_}; }
  std::span<const uint8_t> bytes() const { return {bytes_.data(), size_}; }

 private:
  Code& append(const void* bytes, size_t count) {
    check(count <= kCapacity - size_, "patch: a stub is too long");
    std::copy_n(static_cast<const uint8_t*>(bytes), count, bytes_.begin() + size_);
    size_ += count;
    return *this;
  }

  uintptr_t address_;
  std::array<uint8_t, kCapacity> bytes_{};
  size_t size_ = 0;
  bool reaches_ = true;
};

}  // namespace weft::patch
