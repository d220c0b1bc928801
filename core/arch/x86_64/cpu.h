// Facts about the processor, and its hints.
#pragma once

#include <cstddef>

namespace weft {

inline constexpr size_t kPageSize = 4096;

// In a loop that waits for another core.
inline void pause_cpu() { __builtin_ia32_pause(); }

template <class T>
void prefetch_for_writing(const T& object) {
  asm volatile("prefetchw %0" : : "m"(object));
}

}  // namespace weft
