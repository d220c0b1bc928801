// A broken invariant of weft's prints a fixed message and aborts.
#pragma once

#include <string_view>

namespace weft {

#ifdef WEFT_CHECKED
inline constexpr bool kChecked = true;
#else
inline constexpr bool kChecked = false;
#endif

[[noreturn, gnu::cold]] void fail(std::string_view message);

// In every build: for what is cheap, or would do harm if it went unnoticed.
inline void check(bool holds, std::string_view message) {
  if (!holds) [[unlikely]] {
    fail(message);
  }
}

// Only in the checked build. Others do not even evaluate the condition.
#define WEFT_ASSERT(condition, message) \
  (::weft::kChecked ? ::weft::check(condition, message) : void())

}  // namespace weft
