// Finds instruction starts in code that no unwind table lists, by looking back from a `syscall`.
#pragma once

#include "core/base/range.h"

namespace weft::patch {

// Whole instructions that run straight on to the `syscall` at `site`, and that one. Empty if none
// are certain.
Range lead_up_to(Range code, uintptr_t site);

}  // namespace weft::patch
