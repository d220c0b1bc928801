// Time in nanoseconds.
#pragma once

#include <cstdint>
#include <ctime>

#include "core/base/sys.h"

namespace weft {

using Nanos = int64_t;
inline constexpr Nanos kMicrosecond = 1'000;
inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;
inline constexpr Nanos kNever = INT64_MAX;

inline int read_clock_in_kernel(clockid_t clock, timespec* time) {
  return static_cast<int>(sys::call(SYS_clock_gettime, clock, time));
}

// Activation points this at the vDSO. libc's function will not do: another preload may fake it.
inline int (*read_clock)(clockid_t, timespec*) = read_clock_in_kernel;

// Saturates at kNever.
inline Nanos sum(Nanos a, Nanos b) { return __builtin_add_overflow(a, b, &a) ? kNever : a; }

inline Nanos to_nanos(const timespec& time) {
  return time.tv_sec >= kNever / kSecond ? kNever : time.tv_sec * kSecond + time.tv_nsec;
}

inline timespec to_timespec(Nanos time) { return {time / kSecond, time % kSecond}; }

inline bool is_valid(const timespec& time) {
  return time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < kSecond;
}

inline Nanos now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  read_clock(clock, &time);
  return to_nanos(time);
}

// A moment on a clock. One on the wall clock moves when that clock is set.
struct Deadline {
  Nanos at = kNever;
  clockid_t clock = CLOCK_MONOTONIC;

  static Deadline after(Nanos delay) { return {sum(now(), delay)}; }

  [[nodiscard]] bool never() const { return at == kNever; }
  [[nodiscard]] Nanos remaining() const {
    if (never()) return kNever;
    const Nanos left = at - now(clock);
    return left > 0 ? left : 0;
  }
};

}  // namespace weft
