// The thread pointer, and weft's one word of TLS. core/base/anchor.h says what the word holds.
#pragma once

#include <cstdint>

namespace weft {

class Anchor;

inline uintptr_t thread_pointer() {
  uintptr_t base = 0;
  asm volatile("rdfsbase %0" : "=r"(base));
  return base;
}

inline void set_thread_pointer(uintptr_t base) {
  asm volatile("wrfsbase %0" : : "r"(base) : "memory");
}

// From the thread pointer to the word.
inline intptr_t anchor_word_offset() {
  intptr_t offset = 0;
  asm("mov weft_anchor@gottpoff(%%rip), %0" : "=r"(offset));
  return offset;
}

// Assembly, because a compiler may find a thread-local by way of the block's pointer to itself,
// which weft's own blocks lack.
inline Anchor* read_anchor_word() {
  Anchor* anchor = nullptr;
  asm volatile("mov %%fs:(%1), %0" : "=r"(anchor) : "r"(anchor_word_offset()));
  return anchor;
}

}  // namespace weft
