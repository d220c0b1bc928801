// Memory, and what its cache lines cost.
//
// Each line has a set of cores that hold it. A core that lacks it, or writes one that others hold,
// waits for its turn and then for the transfer. Readers that come together share one turn. Caches
// have no limit, and all cores are equally far apart.
#pragma once

#include <cstddef>
#include <cstdint>

#include "scripts/simulate/world.h"

namespace weft::simulation::caches {

inline constexpr uint32_t kMostCores = 256;

void prepare();
// At an address that is the same in every run, as hashes of addresses decide what collides.
void* allocate(size_t size);

void forget_counts();
// Sums the counts of lines that have the same name.
void report(Findings& findings);

}  // namespace weft::simulation::caches
