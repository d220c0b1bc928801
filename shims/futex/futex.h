// Futexes. Only those that another process can reach go to the kernel; the rest wait in the table.
#pragma once

#include <linux/futex.h>

#include "shims/memory/shared_memory.h"
#include "shims/wait/wait_table.h"

namespace weft::futex {

// Not FUTEX_CMD_MASK, which takes off more flags with each version of the kernel's headers.
constexpr int command_of(int operation) {
  return operation & ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME);
}

// The wake that follows the clearing of a thread's tid. Needs no current fiber.
void wake_joiner(uint32_t* tid_word);

// An io_uring may wait on or wake the futexes for which the program makes the calls itself. So from
// now on it waits for those in the kernel.
void share_with_rings();
bool is_shared_with_rings();

// The last argument of a call that an export makes for a word of glibc's.
inline constexpr long kOnBehalfOfGlibc = 0x77656674;

// A futex as a call names it.
struct Futex {
  uint32_t* word;
  bool shared;  // the call lacks the PRIVATE flag

  [[nodiscard]] bool in_kernel() const { return shared && shared_memory::contains(word); }

  [[nodiscard]] wait_table::Key key() const {
    using wait_table::KeyKind;
    return key_of(word, shared ? KeyKind::shared_futex : KeyKind::private_futex);
  }

  // Returns 0, or the error that Linux has for the address. It reads only shared ones.
  [[nodiscard]] long validate() const {
    if (reinterpret_cast<uintptr_t>(word) % sizeof *word != 0) return -EINVAL;
    if (reinterpret_cast<intptr_t>(word) < 0) return -EFAULT;
    uint32_t value = 0;
    return shared && !read_user(value, word) ? -EFAULT : 0;
  }
};

inline long validate(Futex first, Futex second) {
  const long error = first.validate();
  return error != 0 ? error : second.validate();
}

// FUTEX_WAIT_BITSET in the table. Returns 0, minus an errno, or kRestartIfAsked.
long wait(Futex futex, uint32_t expected, uint32_t bitset = wait_table::kAnyBit,
          Deadline deadline = {}, Cancellation cancellation = {});

// Ends a wait once futexes are shared with rings. Take it before asking whether they are.
Cancellation until_shared_with_rings();

// FUTEX_WAKE_BITSET, wherever the futex is. Like Linux, it wakes one for a limit below one.
long wake(Futex futex, int limit, uint32_t bitset = wait_table::kAnyBit);

// FUTEX_REQUEUE and FUTEX_CMP_REQUEUE, wherever the futexes are.
long requeue(Futex from, Futex to, const wait_table::Requeue& request);

}  // namespace weft::futex
