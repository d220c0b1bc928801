// Read-modify-write operations as restartable sequences. Each tests `alone`, and leaves out the
// lock prefix if that is set. core/model/solo.h says when it is.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "core/arch/x86_64/fixups.h"
#include "core/arch/x86_64/layout.h"
#include "core/arch/x86_64/thread_pointer.h"

namespace weft::sequences {

inline constexpr uint32_t kSignature = 0x53053053;  // the kernel checks it before an abort address

// The kernel's struct rseq. An M's record begins with its own.
struct alignas(32) Area {
  // Where the thread last ran the program's or weft's code. The kernel writes it.
  [[nodiscard]] uint32_t core() const {
    return static_cast<const volatile uint64_t&>(words[0]) >> 32;
  }

  std::array<uint64_t, 4> words{};
};

// `plain` ends with the one instruction that commits. `locked` runs instead if `alone` is clear or
// the kernel aborts; it lies inside the function, where the unwinder can place it.
//
// The kernel guards the sequence only from the store at label 0 on. A fiber that is preempted just
// there holds the address of an M that it may leave, so the move table sends it to `locked`.
#define WEFT_SEQUENCE_WITH(find_area, plain, locked)                                               \
  ".pushsection .data.rel.ro.weft_sequences, \"aw?\"\n"                                            \
  ".balign 32\n"                                                                                   \
  "3: .quad 0, 1f, 2f - 1f, 4f\n"                                                                  \
  ".popsection\n" WEFT_FIXUP(WEFT_MOVE_TABLE, "0f",                                                \
                             "4f") "lea 3b(%%rip), %%r10\n" find_area                              \
                                   "0: mov %%r10, 8(%%r11)\n"                                      \
                                   "1: cmpb $0, %[alone]\n"                                        \
                                   "je 4f\n" plain                                                 \
                                   "\n2: jmp 5f\n"                                                 \
                                   ".byte 0x0f, 0xb9, 0x3d\n" /* makes the signature an operand */ \
                                   ".long %c[signature]\n"                                         \
                                   "4: " locked "\n5:\n"
#define WEFT_SEQUENCE(plain, locked)                                                              \
  WEFT_SEQUENCE_WITH("mov %%fs:(%[anchor_word]), %%r11\n mov %c[machine](%%r11), %%r11\n", plain, \
                     locked)
#define WEFT_SEQUENCE_INPUTS(flag)                                                           \
  [alone] "m"(flag), [anchor_word] "r"(anchor_word_offset()), [machine] "i"(ANCHOR_MACHINE), \
      [signature] "i"(sequences::kSignature)

template <class T>
[[gnu::always_inline]] inline bool compare_exchange(const std::atomic<bool>& alone, T& word,
                                                    T& expected, T desired) {
  bool equal = false;
  asm volatile(WEFT_SEQUENCE("cmpxchg %[desired], %[word]", "lock cmpxchg %[desired], %[word]")
               : [word] "+m"(word), "+a"(expected), "=@ccz"(equal)
               : [desired] "r"(desired), WEFT_SEQUENCE_INPUTS(alone)
               : "r10", "r11", "memory");
  return equal;
}

// For code that cannot change its M meanwhile. It need not wait for a new thread pointer to load.
template <class T>
[[gnu::always_inline]] inline bool compare_exchange(Area& area, const std::atomic<bool>& alone,
                                                    T& word, T& expected, T desired) {
  bool equal = false;
  asm volatile(
      WEFT_SEQUENCE_WITH("mov %[area], %%r11\n", "cmpxchg %[desired], %[word]",
                         "lock cmpxchg %[desired], %[word]")
      : [word] "+m"(word), "+a"(expected), "=@ccz"(equal)
      : [desired] "r"(desired), [area] "r"(&area), [alone] "m"(alone), [signature] "i"(kSignature)
      : "r10", "r11", "memory");
  return equal;
}

template <class T>
[[gnu::always_inline]] inline T exchange(const std::atomic<bool>& alone, T& word, T value) {
  T old;
  asm volatile(WEFT_SEQUENCE("mov %[word], %[old]\n mov %[value], %[word]",
                             "mov %[value], %[old]\n xchg %[old], %[word]")
               : [word] "+m"(word), [old] "=&r"(old)
               : [value] "r"(value), WEFT_SEQUENCE_INPUTS(alone)
               : "r10", "r11", "memory", "cc");
  return old;
}

template <class T>
[[gnu::always_inline]] inline T fetch_add(const std::atomic<bool>& alone, T& word, T amount) {
  asm volatile(WEFT_SEQUENCE("xadd %[amount], %[word]", "lock xadd %[amount], %[word]")
               : [word] "+m"(word), [amount] "+r"(amount)
               : WEFT_SEQUENCE_INPUTS(alone)
               : "r10", "r11", "memory", "cc");
  return amount;
}

}  // namespace weft::sequences
