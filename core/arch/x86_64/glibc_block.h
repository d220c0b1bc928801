// What weft knows of the layout of glibc's thread block.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

// Where glibc keeps a thread's tid. Activation verifies it.
inline int32_t& tid_in(uintptr_t thread_block) {
  constexpr size_t kTidOffset = 0x2d0;
  return *reinterpret_cast<int32_t*>(thread_block + kTidOffset);
}

}  // namespace weft
