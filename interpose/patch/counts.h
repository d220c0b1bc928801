// Counts the traps of each site. count_trap() is declared in patch.h.
#pragma once

#include <cstdint>

namespace weft::patch {

// Makes the site's next traps count as its first.
void forget_traps(uintptr_t site);

}  // namespace weft::patch
