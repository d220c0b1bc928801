// Instructions that may fault on the program's memory. Each function then returns false: weft's
// signal handler finds the instruction in the fault table, and resumes at its landing place.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arch/x86_64/sequences.h"

namespace weft {

// The instruction at this local label may fault, and then goes on at the C++ label `fault`.
#define WEFT_MAY_FAULT(label) WEFT_FIXUP(WEFT_FAULT_TABLE, label, "%l[fault]")

// Either side may be the program's.
[[nodiscard]] inline bool copy_user(void* to, const void* from, size_t size) {
  asm volatile goto("1: rep movsb\n" WEFT_MAY_FAULT("1b")
                    : "+D"(to), "+S"(from), "+c"(size)
                    :
                    : "memory"
                    : fault);
  return true;
fault:
  return false;
}

// Atomic if the word is aligned.
template <size_t Size>
[[nodiscard, gnu::always_inline]] inline bool copy_user_word(void* to, const void* from) {
  static_assert(Size == 4 || Size == 8);
  if constexpr (Size == 8) {  // NOLINT(bugprone-branch-clone): it does not read the assembly
    asm volatile goto("1: mov (%0), %%r11\n 2: mov %%r11, (%1)\n" WEFT_MAY_FAULT("1b")
                          WEFT_MAY_FAULT("2b")
                      :
                      : "r"(from), "r"(to)
                      : "r11", "memory"
                      : fault);
  } else {
    asm volatile goto("1: mov (%0), %%r11d\n 2: mov %%r11d, (%1)\n" WEFT_MAY_FAULT("1b")
                          WEFT_MAY_FAULT("2b")
                      :
                      : "r"(from), "r"(to)
                      : "r11", "memory"
                      : fault);
  }
  return true;
fault:
  return false;
}

// Stores `desired` if the word holds `expected`; either way `expected` becomes what it held.
// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes it
[[nodiscard]] inline bool compare_exchange_user(uint32_t* word, uint32_t& expected,
                                                uint32_t desired) {
  asm volatile goto("1: lock cmpxchg %2, (%1)\n" WEFT_MAY_FAULT("1b")
                    : "+a"(expected)
                    : "r"(word), "r"(desired)
                    : "memory", "cc"
                    : fault);
  return true;
fault:
  return false;
}

// As sequences::exchange(). The kernel reports a fault inside a sequence at its abort address.
// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes it
[[nodiscard]] inline bool exchange_user(const std::atomic<bool>& alone, uint32_t* word,
                                        uint32_t value, uint32_t& old) {
  asm volatile goto(WEFT_SEQUENCE("mov (%[word]), %[old]\n mov %[value], (%[word])",
                                  "mov %[value], %[old]\n 6: xchg %[old], (%[word])")
                        WEFT_MAY_FAULT("4b") WEFT_MAY_FAULT("6b")
                    : [old] "=&r"(old)
                    : [word] "r"(word), [value] "r"(value), WEFT_SEQUENCE_INPUTS(alone)
                    : "r10", "r11", "memory", "cc"
                    : fault);
  return true;
fault:
  return false;
}

}  // namespace weft
