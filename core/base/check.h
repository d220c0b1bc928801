// A broken invariant of weft's prints a fixed message and aborts.
#pragma once

#include <string_view>

namespace weft {

[[noreturn, gnu::cold]] void fail(std::string_view message);

inline void check(bool holds, std::string_view message) {
  if (!holds) [[unlikely]] {
    fail(message);
  }
}

}  // namespace weft
