// The text of a dump.
#pragma once

#include <ostream>

#include "scripts/command/dump/snapshot.h"
#include "scripts/command/process/symbols.h"

namespace weft::command {

void write_listing(std::ostream& out, pid_t pid, const std::vector<DumpedFiber>& fibers,
                   Symbols symbols);

}  // namespace weft::command
