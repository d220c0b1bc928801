// Who waits for whom: for a mutex's owner, or for a thread that it joins.
#pragma once

#include "scripts/command/dump/snapshot.h"

namespace weft::command {

// Fills in each fiber's blocker. The process must still be paused.
void find_blockers(const Target& target, std::vector<DumpedFiber>& fibers);

// Each fiber waits for the next, and the last for the first.
using Cycle = std::vector<const DumpedFiber*>;
std::vector<Cycle> find_cycles(const std::vector<DumpedFiber>& fibers);

}  // namespace weft::command
