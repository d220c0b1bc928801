// The CPU clocks of threads. The kernel's own would measure whichever M runs the fiber.
#pragma once

#include <ctime>

namespace weft {

// A negative clock id holds the complement of a pid or tid, above these bits.
inline constexpr int kClockKindBits = 3;
inline constexpr int kClockKindMask = (1 << kClockKindBits) - 1;

inline bool is_thread_clock(clockid_t clock) {
  constexpr int kFirstThreadKind = 4;  // then the profiling, virtual and scheduler clocks
  constexpr int kLastThreadKind = 6;
  const int kind = clock & kClockKindMask;
  return clock == CLOCK_THREAD_CPUTIME_ID ||
         (clock < 0 && kind >= kFirstThreadKind && kind <= kLastThreadKind);
}

// Runs inside weft. `time` is the program's. Returns 0 or minus an errno.
long read_thread_clock(clockid_t clock, timespec* time);

}  // namespace weft
