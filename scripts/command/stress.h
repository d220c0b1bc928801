// `weft stress`: repeats a command under random schedules until it fails.
#pragma once

#include <span>

#include "scripts/command/usage.h"

namespace weft::command {

extern const Usage kStressUsage;
int stress_command(std::span<char*> words);

}  // namespace weft::command
