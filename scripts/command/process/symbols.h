// Turns addresses into functions and source lines. All its text is safe on a terminal.
#pragma once

#include "scripts/command/process/modules.h"
#include "scripts/command/process/symbol_table.h"
#include "scripts/command/quoting.h"

namespace weft::command {

// Even where they are hidden, the frame of a function that weft serves in glibc's stead is shown.
enum class OwnFrames : bool { hidden, shown };

inline constexpr std::string_view kGeneratedCode = "[generated code]";

class Symbols {
 public:
  Symbols(const Modules& modules, OwnFrames own_frames)
      : modules_(modules), own_frames_(own_frames) {}

  // A line for each function that is inlined at the address, innermost first, and then one for the
  // function that holds it. weft's own inlined calls are left out.
  const Words& frames_at(uint64_t code);

  // Only that function, without its parameters; or else its file in brackets, or kGeneratedCode.
  // Empty if it is hidden.
  const std::string& function_at(uint64_t code);

 private:
  [[nodiscard]] bool hides(Dwfl_Module* module) const {
    return own_frames_ == OwnFrames::hidden && modules_.is_weft(module);
  }
  const char* symbol_at(Dwfl_Module* module, uint64_t code) {
    return tables_.try_emplace(module, module).first->second.name_at(code);
  }

  const Modules& modules_;
  OwnFrames own_frames_;
  std::unordered_map<Dwfl_Module*, SymbolTable> tables_;
  std::unordered_map<uint64_t, Words> frames_;
  std::unordered_map<uint64_t, std::string> functions_;
};

}  // namespace weft::command
