// `weft dump`: what every fiber of a running process is doing.
#pragma once

#include <span>

#include "scripts/command/usage.h"

namespace weft::command {

extern const Usage kDumpUsage;
int dump_command(std::span<char*> words);

}  // namespace weft::command
