// User and group ids, and capabilities.
//
// Linux keeps them per thread. glibc makes them the process's by signalling every thread to repeat
// the call. weft drops those signals, and repeats glibc's one remaining call on every M instead.
// The same call from anywhere else changes one thread, as it does natively.
#pragma once

#include <cstdint>

namespace weft {

// True for an address in libc, outside its syscall() function.
inline bool (*is_libc_wrapper)(uintptr_t address) = [](uintptr_t) { return true; };

}  // namespace weft
