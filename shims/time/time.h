// The CPU clocks of threads. The kernel's own would measure whichever M runs the fiber.
#pragma once

#include <ctime>

#include "core/base/clock.h"

namespace weft {

inline bool is_thread_clock(clockid_t clock) {
  return clock == CLOCK_THREAD_CPUTIME_ID || (clock < 0 && CpuClock::from(clock).is_of_thread());
}

// Runs inside weft. `time` is the program's. Returns 0 or minus an errno.
long read_thread_clock(clockid_t clock, timespec* time);

}  // namespace weft
