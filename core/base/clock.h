// Time in nanoseconds.
#pragma once

#include <linux/futex.h>

#include <atomic>
#include <cstdint>
#include <ctime>

#include "core/base/range.h"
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
using ClockReader = int (*)(clockid_t, timespec*);
inline constinit std::atomic<ClockReader> read_clock_quickly{nullptr};
inline constinit Range clock_code;  // the vDSO's, likewise

// The id of a CPU clock is negative: it holds the complement of a pid or tid, above a kind.
struct CpuClock {
  static constexpr int kKinds = 8;
  // Those of a thread: its profiling, virtual and scheduler clocks.
  static constexpr int kThreadProfiling = 4;
  static constexpr int kThreadVirtual = 5;
  static constexpr int kThreadScheduler = 6;

  int32_t owner;  // 0 for the caller
  int kind;

  static CpuClock from(clockid_t id) { return {~(id >> 3), id & (kKinds - 1)}; }
  [[nodiscard]] clockid_t id() const { return ~owner * kKinds + kind; }
  [[nodiscard]] bool is_of_thread() const {
    return kind >= kThreadProfiling && kind <= kThreadScheduler;
  }
};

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
  const ClockReader read_quickly = read_clock_quickly.load(std::memory_order_relaxed);
  read_quickly != nullptr ? read_quickly(clock, &time) : read_clock_in_kernel(clock, &time);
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

// The kernel's own futex, for a kernel thread. Returns 0 or minus an errno.
inline long sleep_on_word(const void* word, uint32_t expected, Deadline deadline = {}) {
  const timespec until = to_timespec(deadline.at);
  const int clock = deadline.clock == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0;
  return sys::call(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE | clock, expected,
                   deadline.never() ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

inline void wake_word_sleepers(const void* word, int most) {
  sys::call(SYS_futex, word, FUTEX_WAKE_PRIVATE, most);
}

}  // namespace weft
