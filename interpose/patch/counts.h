// Counts the traps of each site.
#pragma once

#include <cstdint>

namespace weft::patch::counts {

// True when the site is worth patching now.
bool add_trap(uintptr_t site);

// Makes the site's next traps count as its first.
void forget_traps(uintptr_t site);

}  // namespace weft::patch::counts
