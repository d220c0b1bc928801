// `weft run`: runs a command on fibers.
#pragma once

#include <span>

#include "scripts/command/usage.h"

namespace weft::command {

extern const Usage kRunUsage;
int run_command(std::span<char*> words);

}  // namespace weft::command
