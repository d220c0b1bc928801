#include "shims/time/socket_timeouts.h"

#include <poll.h>
#include <sys/socket.h>

#include "shims/task/task.h"

namespace weft::socket_timeouts {
namespace {

// 0 for a call that no socket's timeout applies to.
short awaited_by(long number) {
  switch (number) {
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4: return POLLIN;
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg: return POLLOUT;
    default: return 0;
  }
}

}  // namespace

void keep(const Call& call) {
  const short events = awaited_by(call.number());
  if (events == 0 || this_task().call.has_kept_deadline()) return;
  timeval timeout{};
  socklen_t size = sizeof timeout;
  sys::call(SYS_getsockopt, call.arg(0), SOL_SOCKET, events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO,
            &timeout, &size);
  const Nanos length = to_nanos(timespec{timeout.tv_sec, timeout.tv_usec * 1000});
  if (length != 0) kept_deadline::across(kRestartIfNoHandler, Deadline::after(length));
}

long wait_out(const Call& call) {
  pollfd entry{call.arg<int>(0), awaited_by(call.number()), 0};
  if (entry.events == 0) return 0;
  const Deadline deadline = kept_deadline::or_after(0);
  timespec rest = to_timespec(deadline.remaining());
  const long ready =
      call_blocking({SYS_ppoll, {sys::word(&entry), 1, sys::word(&rest)}}, Pace::slow);
  if (is_restart(ready)) return kept_deadline::across(kRestartIfNoHandler, deadline);
  return ready == 0 ? -EAGAIN : 0;
}

}  // namespace weft::socket_timeouts
