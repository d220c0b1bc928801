// Waiting on a private futex word, and waking it, from an exported function outside weft.
#pragma once

#include "interpose/exports/door.h"
#include "shims/futex/futex.h"

namespace weft {

// May return early.
inline void wait_on_word(uint32_t* word, uint32_t expected) {
  Fiber* fiber = enter_weft_unless_forked();
  if (fiber == nullptr) [[unlikely]] {
    sys::call(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, nullptr);
    return;
  }
  futex::wait({word, false}, expected);
  leave_weft(*fiber);
}

[[gnu::noinline]] inline void wake_word(uint32_t* word, int limit) {
  Fiber* fiber = enter_weft_unless_forked();
  if (fiber == nullptr) [[unlikely]] {
    sys::call(SYS_futex, word, FUTEX_WAKE_PRIVATE, limit);
    return;
  }
  wait_table::wake(futex::Futex{word, false}.key(), limit);
  leave_weft(*fiber);
}

}  // namespace weft
