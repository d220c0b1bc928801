// Takes fibers' registers and stacks from a process that runs on.
//
// Registers that are in memory are read with no stop, and count only if they are the same after the
// stack is copied. For any others the kernel thread is stopped during the copy, but never while it
// is in one of the program's calls: see scripts/command/process/pause.h.
#pragma once

#include <functional>

#include "scripts/command/process/attached.h"
#include "scripts/command/process/fibers.h"
#include "scripts/command/process/unwinder.h"

namespace weft::command {

struct Capture {
  FiberView fiber;  // as it was at that moment
  StackTop top;
};

// Gives the fiber as it is now, or nothing if it is no longer doing what it is wanted for.
using Wanted = std::function<std::optional<FiberView>()>;

// One for each that is wanted. It is empty if the fiber has moved meanwhile.
std::vector<std::optional<Capture>> capture_all(Attached& process, FiberReader& reader,
                                                const std::vector<Wanted>& wanted);

}  // namespace weft::command
