// Backtraces in another process, by libunwind, from any set of registers.
#pragma once

#include "scripts/command/process/modules.h"
#include "scripts/command/process/registers.h"

namespace weft::command {

// Innermost first. Each is an address inside the instruction that is running or calling.
using Stack = std::vector<uint64_t>;

inline constexpr size_t kDeepestStack = 256;

// What a thread that runs on will soon overwrite.
struct StackTop {
  StackTop(const Target& target, const Registers& at);

  Registers registers;
  std::string bytes;  // from just below the stack pointer up
};

class Unwinder {
 public:
  Unwinder(Target& target, const Modules& modules);

  // Of a process that stands still.
  [[nodiscard]] Stack unwind(const Registers& registers) const { return walk(registers, nullptr); }
  // The frames beyond the copy are read as they are now, as the outer ones seldom change.
  [[nodiscard]] Stack unwind(const StackTop& top) const { return walk(top.registers, &top.bytes); }

 private:
  Stack walk(const Registers& registers, const std::string* copy) const;

  Target& target_;
  const Modules& modules_;
  std::unique_ptr<unw_addr_space, decltype(&unw_destroy_addr_space)> space_;
};

}  // namespace weft::command
