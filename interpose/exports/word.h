// Waiting on a private futex word, and waking it, from an exported function outside weft.
#pragma once

#include "interpose/exports/door.h"
#include "interpose/libc/libc.h"
#include "shims/futex/futex.h"

namespace weft {

// Through libc, so that the call traps if the caller is a fiber after all.
[[gnu::cold, gnu::noinline]] inline void call_futex(uint32_t* word, int operation, uint32_t value) {
  const int saved_errno = errno;
  libc.syscall(SYS_futex, word, operation, value, nullptr, nullptr, futex::kOnBehalfOfGlibc);
  errno = saved_errno;
}

// May return early.
inline void wait_on_word(uint32_t* word, uint32_t expected) {
  if (!try_inside_weft([&] { futex::wait({word, false}, expected); })) {
    call_futex(word, FUTEX_WAIT_PRIVATE, expected);
  }
}

[[gnu::noinline]] inline void wake_word(uint32_t* word, int limit) {
  if (!try_inside_weft([&] { wait_table::wake(futex::Futex{word, false}.key(), limit); })) {
    call_futex(word, FUTEX_WAKE_PRIVATE, limit);
  }
}

}  // namespace weft
