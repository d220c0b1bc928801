// Access to memory that the program named. A bad address gives false, for EFAULT: the fault handler
// finds the instruction in the weft_fixups section and resumes at its landing place.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

// Marks the instruction at the last local label 1 as one that may fault, and go on at `fault`.
#define WEFT_MAY_FAULT                 \
  ".pushsection weft_fixups, \"a?\"\n" \
  ".balign 4\n"                        \
  ".long 1b - ., %l[fault] - .\n"      \
  ".popsection\n"

// Either side may be the program's.
[[nodiscard]] inline bool copy_user(void* to, const void* from, size_t size) {
  asm volatile goto("1: rep movsb\n" WEFT_MAY_FAULT
                    : "+D"(to), "+S"(from), "+c"(size)
                    :
                    : "memory"
                    : fault);
  return true;
fault:
  return false;
}

// Small values go by words, as `rep movsb` is slow to start. An aligned word is copied atomically.
template <class T>
[[nodiscard]] bool copy_user(T* to, const T* from) {
  if constexpr (sizeof(T) % 4 != 0 || sizeof(T) > 88) {
    return copy_user(to, from, sizeof(T));
  } else {
    constexpr size_t kStep = sizeof(T) % 8 == 0 ? 8 : 4;
    for (size_t at = 0; at < sizeof(T); at += kStep) {
      const auto* source = reinterpret_cast<const std::byte*>(from) + at;
      auto* target = reinterpret_cast<std::byte*>(to) + at;
      if constexpr (kStep == 8) {
        asm volatile goto("1: mov (%0), %%r11\n" WEFT_MAY_FAULT
                          "1: mov %%r11, (%1)\n" WEFT_MAY_FAULT
                          :
                          : "r"(source), "r"(target)
                          : "r11", "memory"
                          : fault);
      } else {
        asm volatile goto("1: mov (%0), %%r11d\n" WEFT_MAY_FAULT
                          "1: mov %%r11d, (%1)\n" WEFT_MAY_FAULT
                          :
                          : "r"(source), "r"(target)
                          : "r11", "memory"
                          : fault);
      }
    }
    return true;
  fault:
    return false;
  }
}

template <class T>
[[nodiscard]] bool read_user(T& into, const T* address) {
  return copy_user(&into, address);
}

template <class T>
[[nodiscard]] bool write_user(T* address, const T& value) {
  return copy_user(address, &value);
}

// Stores `desired` if the word holds `expected`; either way `expected` becomes what it held.
// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes it
[[nodiscard]] inline bool compare_exchange_user(uint32_t* word, uint32_t& expected,
                                                uint32_t desired) {
  asm volatile goto("1: lock cmpxchg %2, (%1)\n" WEFT_MAY_FAULT
                    : "+a"(expected)
                    : "r"(word), "r"(desired)
                    : "memory", "cc"
                    : fault);
  return true;
fault:
  return false;
}

// Where to resume after a fault at `address`, or 0 if weft did not expect one there.
uintptr_t fixup_for(uintptr_t address);

}  // namespace weft
