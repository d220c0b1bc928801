// Finds the file that a command would run, or says why it cannot run, with the shell's status.
#pragma once

#include <string>

#include "scripts/command/failure.h"
#include "scripts/command/files.h"

namespace weft::command {

// Searches PATH as a shell would. For a script, the result is its interpreter.
fs::path find_executable(const std::string& name);

// `what` is quoted already, and `error` is exec's errno.
Failure cannot_run(const std::string& what, int error);

}  // namespace weft::command
