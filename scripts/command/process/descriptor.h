// Finds weft in another process.
#pragma once

#include "interpose/activation/debug.h"
#include "scripts/command/process/modules.h"
#include "shims/report/report.h"

namespace weft::command {

// So that a damaged list of them ends.
inline constexpr size_t kMostMachines = 1 << 16;

// Fails unless the process has loaded a weft that we can read.
DebugDescriptor find_descriptor(Target& target, const Modules& modules);

struct Standing {
  report::State state;
  std::string reason;  // for standing aside, or for giving the threads back

  // Such as "weft stood aside, because ...". Safe on a terminal.
  [[nodiscard]] std::string describe() const;
};

// As of now. Fails if the process has ended.
Standing read_standing(Target& target, const DebugDescriptor& layout);

// Fails, with the reason, unless the process runs its threads as fibers now.
void require_fibers(Target& target, const DebugDescriptor& layout);

// The first and the last of these together.
DebugDescriptor read_descriptor(Target& target, const Modules& modules);

}  // namespace weft::command
