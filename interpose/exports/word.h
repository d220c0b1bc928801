// Waiting on a private futex word, and waking it, from an exported function outside weft.
#pragma once

#include "interpose/exports/door.h"
#include "shims/futex/futex.h"

namespace weft {

// May return early.
inline void wait_on_word(uint32_t* word, uint32_t expected) {
  if (!inside_weft([&] { futex::wait({word, false}, expected); })) sleep_on_word(word, expected);
}

[[gnu::noinline]] inline void wake_word(uint32_t* word, int limit) {
  if (!inside_weft([&] { wait_table::wake(futex::Futex{word, false}.key(), limit); })) {
    wake_word_sleepers(word, limit);
  }
}

}  // namespace weft
