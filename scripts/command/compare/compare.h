// `weft compare`: measures whether fibers help a command.
#pragma once

#include <span>

#include "scripts/command/usage.h"

namespace weft::command {

extern const Usage kCompareUsage;
int compare_command(std::span<char*> words);

}  // namespace weft::command
