// Backtraces in another process, by libunwind, from any set of registers.
#pragma once

#include <libunwind-x86_64.h>

#include <array>

#include "scripts/command/process/modules.h"

namespace weft::command {

using Registers = std::array<uint64_t, UNW_X86_64_RIP + 1>;  // by libunwind's numbers

// Innermost first. Each is an address inside the instruction that is running or calling.
using Stack = std::vector<uint64_t>;

inline constexpr size_t kDeepestStack = 256;

class Unwinder {
 public:
  Unwinder(Tracee& tracee, const Modules& modules);

  [[nodiscard]] Stack unwind(const Registers& registers) const;

 private:
  Tracee& tracee_;
  const Modules& modules_;
  std::unique_ptr<unw_addr_space, decltype(&unw_destroy_addr_space)> space_;
};

}  // namespace weft::command
