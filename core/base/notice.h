// Lines that the scheduler prints while the program runs.
#pragma once

#include <poll.h>

#include "core/base/sys.h"
#include "core/base/text.h"

namespace weft {

// Drops the line if standard error is a full pipe, which would stall the scheduler, or a broken
// one, which would send the program SIGPIPE.
inline void print_notice(const TextWriter& line) {
  pollfd errors{2, POLLOUT, 0};
  sys::call(SYS_poll, &errors, 1, 0);
  if (errors.revents == POLLOUT) line.write_to(errors.fd);
}

}  // namespace weft
