// The text of a dump.
#pragma once

#include <ostream>

#include "scripts/command/process/fibers.h"

namespace weft::command {

void write_listing(std::ostream& out, pid_t pid, const std::vector<FiberView>& fibers,
                   const Modules& modules);

}  // namespace weft::command
