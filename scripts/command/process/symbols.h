// Turns addresses into functions and source lines.
#pragma once

#include "scripts/command/process/modules.h"
#include "scripts/command/quoting.h"

namespace weft::command {

class Symbols {
 public:
  explicit Symbols(const Modules& modules) : modules_(modules) {}

  // A line for each function that is inlined at the address, innermost first, and then one for the
  // function that holds it. weft's own inlined calls are left out. Safe on a terminal.
  const Words& frames_at(uint64_t code);

 private:
  const Modules& modules_;
  std::unordered_map<uint64_t, Words> known_;
};

}  // namespace weft::command
