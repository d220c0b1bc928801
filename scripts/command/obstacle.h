// Looks at a program before it is run, for what would keep weft out of it. The library cannot say
// so itself where the loader never loads it.
#pragma once

#include <optional>
#include <string>

#include "scripts/command/files.h"

namespace weft::command {

struct Obstacle {
  enum class Effect {
    none_for_this_user,
    keeps_kernel_threads,  // but what the program starts may still use fibers
    breaks_loading,        // so the library must not be preloaded at all
  };

  Effect effect;
  std::string reason;
};

std::optional<Obstacle> obstacle_in(const fs::path& executable);

}  // namespace weft::command
