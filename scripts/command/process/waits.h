// Who waits for whom: for a mutex's owner, or for a thread that it joins.
#pragma once

#include "scripts/command/process/fibers.h"

namespace weft::command {

// Fills in each fiber's blocker. The process must still be paused.
void find_blockers(Tracee& tracee, std::vector<FiberView>& fibers);

// Each fiber waits for the next, and the last for the first.
using Cycle = std::vector<const FiberView*>;
std::vector<Cycle> find_cycles(const std::vector<FiberView>& fibers);

}  // namespace weft::command
