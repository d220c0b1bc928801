// For CPU clocks the vDSO makes a system call, and the vDSO cannot be patched. A later preload that
// wraps the function comes first.
#include <cerrno>

#include "interpose/exports/door.h"
#include "interpose/libc/former_ids.h"
#include "interpose/libc/libc.h"
#include "interpose/objects/objects.h"
#include "shims/time/time.h"

WEFT_EXPORT(int, clock_gettime, (clockid_t clock, timespec* time)) {
  const bool of_thread = weft::is_thread_clock(clock);
  if (of_thread && weft::report::has_withdrawn())
    return weft::read_former_threads_clock(clock, time);
  long result = 0;
  const auto read = [&] {
    result =
        of_thread ? weft::read_thread_clock(clock, time) : weft::read_clock_in_kernel(clock, time);
  };
  if ((!of_thread && clock != CLOCK_PROCESS_CPUTIME_ID) ||
      !weft::patch::in_libc(weft::sys::word(weft::libc.clock_gettime)) ||
      !weft::try_inside_weft(read)) {
    return weft::libc.clock_gettime(clock, time);
  }
  if (result != 0) errno = static_cast<int>(-result);
  return result == 0 ? 0 : -1;
}
