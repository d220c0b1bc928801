// Finds weft in another process.
#pragma once

#include "interpose/activation/debug.h"
#include "scripts/command/process/modules.h"

namespace weft::command {

// Fails, with the reason, unless the process runs its threads as fibers that we can read.
DebugDescriptor read_descriptor(Tracee& tracee, const Modules& modules);

}  // namespace weft::command
