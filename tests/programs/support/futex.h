// The futex system call, which glibc does not wrap.
#pragma once

#include <limits.h>
#include <linux/futex.h>

#include "tests/programs/support/program.h"

using Word = std::atomic<uint32_t>;

// The fourth argument is a timeout for some operations and a count for others.
template <class Fourth = const timespec*>
long futex(void* word, int operation, uint32_t value = 0, Fourth fourth = {}, void* other = nullptr,
           uint32_t last = 0) {
  return syscall(SYS_futex, word, operation, value, fourth, other, last);
}

inline void wait_once(Word& word, int flags = FUTEX_PRIVATE_FLAG) {
  CHECK_EQUAL(futex(&word, FUTEX_WAIT | flags, word), 0);
}

inline long wake(Word& word, int count = INT_MAX, int flags = FUTEX_PRIVATE_FLAG) {
  return futex(&word, FUTEX_WAKE | flags, count);
}

// Counts the waiters without waking them, by moving them away and back.
inline long waiters_on(Word& word, int flags = FUTEX_PRIVATE_FLAG) {
  Word aside{};
  const long count = futex(&word, FUTEX_REQUEUE | flags, 0, INT_MAX, &aside);
  CHECK_EQUAL(futex(&aside, FUTEX_REQUEUE | flags, 0, INT_MAX, &word), count);
  return count;
}
