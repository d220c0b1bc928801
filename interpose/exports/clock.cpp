// For CPU clocks the vDSO makes a system call, and the vDSO cannot be patched.
#include <cerrno>

#include "interpose/exports/door.h"
#include "interpose/libc/libc.h"
#include "shims/time/time.h"

WEFT_EXPORT(int, clock_gettime, (clockid_t clock, timespec* time)) {
  const bool of_thread = weft::is_thread_clock(clock);
  const bool of_process = clock == CLOCK_PROCESS_CPUTIME_ID;
  weft::Fiber* fiber = of_thread || of_process ? weft::calling_fiber() : nullptr;
  if (fiber == nullptr) return weft::libc.clock_gettime(clock, time);
  enter_weft(*fiber);
  const long result =
      of_thread ? weft::read_thread_clock(clock, time) : weft::read_clock_in_kernel(clock, time);
  leave_weft(*fiber);
  if (result != 0) errno = static_cast<int>(-result);
  return result == 0 ? 0 : -1;
}
