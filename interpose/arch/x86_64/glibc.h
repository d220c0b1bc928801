// What weft knows of glibc that differs between architectures.
#pragma once

#include <cstdint>

#include "core/arch/x86_64/glibc_block.h"

namespace weft {

// The version of the symbols that glibc has always had.
inline constexpr const char* kOldestVersion = "GLIBC_2.2.5";

inline int32_t& own_tid() {
  return tid_in(reinterpret_cast<uintptr_t>(__builtin_thread_pointer()));
}

// The body of a function like syscall(), which goes on to `if_either` for two call numbers, and
// otherwise to what `otherwise` points at.
//
// The last argument is on the stack if there is one. A compiler's tail call would write that word
// back, though it may be a variable of the caller's that another thread is changing.
#define WEFT_NO_PROLOGUE [[gnu::naked]]
#define WEFT_JUMP_BY_CALL_NUMBER(first, second, if_either, otherwise) \
  asm("cmp %0, %%edi; je %P2; cmp %1, %%edi; je %P2; jmp *%3"         \
      :                                                               \
      : "i"(first), "i"(second), "X"(if_either), "m"(otherwise))

}  // namespace weft
