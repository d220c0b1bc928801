// Atomic operations without the lock prefix, while only one kernel thread can be using them.
//
// Fibers that hand a lock or a token to each other end up on one P, and locked instructions are
// then half of the cost of a hand-off. So in solo mode the words that only fibers and their wakers
// change (mutexes, semaphores, wait buckets, run queues, park states) are changed with plain
// instructions, each inside a restartable sequence that first tests the mode.
//
// Every thread that may change such a word is a player: the holder of a P, a home that runs its
// fiber, or anyone inside a Player scope. A second player ends the mode, and has the kernel restart
// any sequence in progress, before it touches anything. The kernel also restarts a sequence that a
// signal interrupts, so a preempted fiber never resumes in the middle of one.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/arch/x86_64/layout.h"
#include "core/base/spin_lock.h"

namespace weft {

struct Machine;

namespace solo {

alignas(64) inline constinit std::atomic<bool> on{false};

void reset();

// Each M, before it plays. If the kernel refuses, the mode never begins again.
void enrol(Machine& machine);
// In a forked child, which inherits the forking M's registration.
void withdraw(Machine& machine);

// Begins the mode if there is one player at most. Ending it costs microseconds, so this is for
// those who have seen a single P stay busy for a while.
void begin_if_alone();

// Ends the mode for good, as a seccomp filter may forbid its system calls.
void rule_out();

void join();
void leave();

class Player {
 public:
  Player() { join(); }
  ~Player() { leave(); }
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;
};

inline constexpr uint32_t kSignature = 0x53053053;  // the kernel checks it before an abort address

// `plain` ends with the one instruction that commits. `locked` runs instead if the mode has ended
// or the kernel aborts; it lies inside the function, where the unwinder can place it.
#define WEFT_SOLO_SEQUENCE(plain, locked)                         \
  ".pushsection .data.rel.ro.weft_sequences, \"aw?\"\n"           \
  ".balign 32\n"                                                  \
  "3: .quad 0, 1f, 2f - 1f, 4f\n"                                 \
  ".popsection\n"                                                 \
  "lea 3b(%%rip), %%r11\n"                                        \
  "mov %%r11, %%gs:%c[sequence]\n"                                \
  "1: cmpb $0, %[on]\n"                                           \
  "je 4f\n" plain                                                 \
  "\n2: jmp 5f\n"                                                 \
  ".byte 0x0f, 0xb9, 0x3d\n" /* makes the signature an operand */ \
  ".long %c[signature]\n"                                         \
  "4: " locked "\n5:"
#define WEFT_SOLO_INPUTS [on] "m"(on), [sequence] "i"(MACHINE_SEQUENCE), [signature] "i"(kSignature)

template <class T>
[[gnu::always_inline]] inline bool compare_exchange(T& word, T& expected, T desired) {
  if (!on.load(relaxed)) return std::atomic_ref(word).compare_exchange_strong(expected, desired);
  bool equal = false;
  asm volatile(WEFT_SOLO_SEQUENCE("cmpxchg %[desired], %[word]", "lock cmpxchg %[desired], %[word]")
               : [word] "+m"(word), "+a"(expected), "=@ccz"(equal)
               : [desired] "r"(desired), WEFT_SOLO_INPUTS
               : "r11", "memory");
  return equal;
}

template <class T>
[[gnu::always_inline]] inline T exchange(T& word, T value) {
  if (!on.load(relaxed)) return std::atomic_ref(word).exchange(value);
  T old;
  asm volatile(WEFT_SOLO_SEQUENCE("mov %[word], %[old]\n mov %[value], %[word]",
                                  "mov %[value], %[old]\n xchg %[old], %[word]")
               : [word] "+m"(word), [old] "=&r"(old)
               : [value] "r"(value), WEFT_SOLO_INPUTS
               : "r11", "memory", "cc");
  return old;
}

template <class T>
[[gnu::always_inline]] inline T fetch_add(T& word, T amount) {
  if (!on.load(relaxed)) return std::atomic_ref(word).fetch_add(amount);
  asm volatile(WEFT_SOLO_SEQUENCE("xadd %[amount], %[word]", "lock xadd %[amount], %[word]")
               : [word] "+m"(word), [amount] "+r"(amount)
               : WEFT_SOLO_INPUTS
               : "r11", "memory", "cc");
  return amount;
}

// A std::atomic that only players change. Towards other players its operations order as usual.
template <class T>
class Atomic {
 public:
  constexpr Atomic() = default;
  constexpr explicit Atomic(T value) : value_(value) {}

  [[nodiscard]] T load(std::memory_order order = std::memory_order_seq_cst) const {
    return std::atomic_ref(value_).load(order);
  }
  void store(T value, std::memory_order order = std::memory_order_seq_cst) {
    std::atomic_ref(value_).store(value, order);
  }
  T exchange(T value) { return solo::exchange(value_, value); }
  T fetch_add(T amount) { return solo::fetch_add(value_, amount); }
  bool compare_exchange_strong(T& expected, T desired) {
    return compare_exchange(value_, expected, desired);
  }

 private:
  mutable T value_{};
};

// A lock that only players take.
using Lock = BasicSpinLock<Atomic>;

}  // namespace solo
}  // namespace weft
