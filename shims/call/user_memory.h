// Access to memory that the program named. A bad address gives false, for EFAULT.
//
// Inside weft, this is the only way to touch such memory. Any other fault there ends the process,
// as the program's handler cannot run.
#pragma once

#include <cerrno>

#include "core/base/clock.h"
#include "shims/arch/x86_64/user_copy.h"

namespace weft {

// Small values go by words, as a copy of bytes is slow to start.
template <class T>
[[nodiscard]] bool copy_user(T* to, const T* from) {
  constexpr size_t kSize = sizeof(T);  // NOLINT(bugprone-sizeof-expression): T may be a pointer
  if constexpr (kSize % 4 != 0 || kSize > 88) {
    return copy_user(to, from, kSize);
  } else {
    constexpr size_t kStep = kSize % 8 == 0 ? 8 : 4;
    for (size_t at = 0; at < kSize; at += kStep) {
      if (!copy_user_word<kStep>(reinterpret_cast<std::byte*>(to) + at,
                                 reinterpret_cast<const std::byte*>(from) + at)) {
        return false;
      }
    }
    return true;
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

// Reads a timeout or a moment. Returns 0 or minus an errno.
inline long read_time(Nanos& into, const timespec* address) {
  timespec time{};
  if (!read_user(time, address)) return -EFAULT;
  if (!is_valid(time)) return -EINVAL;
  into = to_nanos(time);
  return 0;
}

}  // namespace weft
