#include "shims/withdrawal/remainder.h"

#include <algorithm>
#include <span>

#include "shims/arch/x86_64/detour.h"
#include "shims/call/user_memory.h"
#include "shims/task/task.h"

namespace weft::withdrawal {

bool Remainder::skip_in_buffer() {
  call_.args[1] += done_;
  call_.args[2] -= done_;
  return call_.args[2] > 0;
}

bool Remainder::skip_in_vector(const iovec* vector, size_t count) {
  size_t skipped = done_;
  message_ = {};
  message_.msg_iov = vector_.data();
  for (const iovec& element : std::span(vector, count)) {
    iovec piece{};
    if (message_.msg_iovlen == vector_.size() || !read_user(piece, &element)) break;
    const size_t here = std::min(skipped, piece.iov_len);
    skipped -= here;
    if (here == piece.iov_len) continue;
    vector_[message_.msg_iovlen++] = {static_cast<std::byte*>(piece.iov_base) + here,
                                      piece.iov_len - here};
  }
  return message_.msg_iovlen != 0;
}

// A receive that does not wait for all is complete with any count.
bool Remainder::plan_transfer() {
  auto& args = call_.args;
  msghdr given{};
  switch (call_.number) {
    case SYS_write: return skip_in_buffer();
    case SYS_sendto: args[3] |= MSG_NOSIGNAL; return skip_in_buffer();
    case SYS_recvfrom:
      return (args[3] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && is_stream() && skip_in_buffer();
    case SYS_pwritev2:
      if (args[3] != -1) return false;
      [[fallthrough]];
    case SYS_writev:
      if (!skip_in_vector(reinterpret_cast<const iovec*>(args[1]), args[2])) return false;
      args[1] = sys::word(vector_.data());
      args[2] = sys::word(message_.msg_iovlen);
      return true;
    case SYS_recvmsg:
      if ((args[2] & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL || !is_stream()) return false;
      [[fallthrough]];
    case SYS_sendmsg:
      if (!read_user(given, reinterpret_cast<const msghdr*>(args[1]))) return false;
      args[1] = sys::word(&message_);
      args[2] |= MSG_NOSIGNAL;
      return skip_in_vector(given.msg_iov, given.msg_iovlen);
    default: return false;
  }
}

bool Remainder::is_stream() const {
  int type = 0;
  socklen_t size = sizeof type;
  sys::call(SYS_getsockopt, call_.args[0], SOL_SOCKET, SO_TYPE, &type, &size);
  return type == SOCK_STREAM;
}

// select and ppoll have no row, as they write what is left back to the program's timeout.
bool Remainder::shorten_timeout() {
  const Nanos left = deadline_.remaining();
  const long milliseconds = (left + kMillisecond - 1) / kMillisecond;
  timeout_ = to_timespec(left);
  auto& args = call_.args;
  switch (call_.number) {
    case SYS_nanosleep: args[0] = sys::word(&timeout_); return true;
    case SYS_clock_nanosleep:
    case SYS_rt_sigtimedwait: args[2] = sys::word(&timeout_); return true;
    case SYS_io_getevents: args[4] = sys::word(&timeout_); return true;
    case SYS_futex:
    case SYS_semtimedop:
    case SYS_epoll_pwait2: args[3] = sys::word(&timeout_); return true;
    case SYS_poll: args[2] = milliseconds; return true;
    case SYS_epoll_wait:
    case SYS_epoll_pwait: args[3] = milliseconds; return true;
    default: return false;
  }
}

void Remainder::plan(const SystemCall& call, long result) {
  call_ = call;
  done_ = std::max(result, 0L);
  deadline_ = kept_deadline::peek();
  exists_ = done_ != 0 ? plan_transfer() : is_restart(result) && !deadline_.never();
}

void Remainder::begin(Frame& frame) {
  if (!exists_ || (done_ == 0 && !shorten_timeout())) return;
  const uintptr_t after_call = frame.program_counter() + (done_ == 0 ? kSyscallLength : 0);
  make_detour(frame, call_, done_, after_call);
}

}  // namespace weft::withdrawal
