// The text of --help.
#pragma once

#include <string>

#include "scripts/command/usage.h"

namespace weft::command {

std::string general_help();
std::string help_for(const Usage& usage);

}  // namespace weft::command
