// What it takes to run one command on fibers: the library, and the settings that the flags ask for.
#pragma once

#include <string>

#include "core/config/settings.h"
#include "scripts/command/arguments.h"
#include "scripts/command/child.h"

namespace weft::command {

struct Preload {
  // Checks all that can be checked before the command starts: its file, the library's path, and
  // every setting, whether from a flag or from the environment. Notes any obstacle.
  explicit Preload(const Arguments& arguments);

  Words command;
  Environment environment;
  Settings settings;     // as the library will read them
  std::string obstacle;  // why the command's own process cannot use fibers, if that is known
};

// Takes the library out of this process's LD_PRELOAD, for the children that must not have it.
void stop_inheriting_library();

}  // namespace weft::command
