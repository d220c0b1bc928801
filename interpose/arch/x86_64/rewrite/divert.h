// Replaces a whole function. Its first instructions become a jump to the replacement, and move to
// a trampoline that goes on with the rest.
#pragma once

#include <cstdint>

namespace weft::patch {

// The trampoline of a function that was diverted before, or 0.
uintptr_t find_trampoline(uintptr_t entry);

// Returns the trampoline, or 0 with the function unchanged. No other thread may exist.
uintptr_t divert_function(uintptr_t entry, uintptr_t replacement);

}  // namespace weft::patch
