// The read, write, receive and send families. A blocking call becomes non-blocking attempts with
// parks between them. The attempts use MSG_DONTWAIT or RWF_NOWAIT, never O_NONBLOCK, which other
// processes would see. Whatever cannot be made exact that way waits in the kernel.
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <climits>
#include <utility>

#include "core/sched/switch.h"
#include "shims/io/buffers.h"
#include "shims/io/emulated.h"
#include "shims/io/files.h"
#include "shims/io/readiness.h"
#include "shims/io/traits.h"
#include "shims/signal/signalfd.h"

namespace weft {
namespace {

using files::Direction;
using files::FileKind;
using files::FileUse;
using files::FileWait;
using files::kInput;
using files::kOutput;

constexpr int kFlagsForTheKernel =
    MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE | MSG_FASTOPEN | MSG_ZEROCOPY;

// What a call asks for, whichever way it spells it. One with no buffers goes to the kernel.
struct Request {
  Direction direction;
  Buffers buffers{};
  int flags = 0;
  uint8_t flags_argument = 0;  // where a socket call has its flags; 0 for read and write
};

// After a receive on a socket, before which the count of its events was `seen`.
void note_if_empty(files::OpenFile& file, const Request& request, long result, uint64_t seen) {
  if ((request.flags & ~MSG_DONTWAIT) != 0 || !file.mode.is_exact()) return;
  const bool is_short = result > 0 && static_cast<size_t>(result) < request.buffers.left();
  if (result == -EAGAIN || (is_short && file.kind.load(relaxed) == FileKind::tcp))
    file.hints.set_empty_at(seen);
}

// One call on a socket, or on a blocking pipe or event file.
class Transfer {
 public:
  Transfer(const Call& call, Request& request, FileUse& use, FileKind kind)
      : call_(call),
        request_(request),
        use_(use),
        wait_(use, request.direction, is_input() ? WaitReason::read : WaitReason::write),
        kind_(kind) {}

  long run() {
    const long result = move_all();
    if (owes_check_of_rights_) this_fiber().attend_to(kCheckRights);
    return result;
  }

 private:
  long move_all() {
    if (!is_input()) prefetch_peer();
    bool skipped = is_drained();
    for (;;) {
      long result = skipped ? -EAGAIN : attempt();
      if (!skipped && is_input() && is_socket(kind_))
        note_if_empty(*use_, request_, result, wait_.seen());
      if (result == -EAGAIN) {
        // Only a blocking receive sees the end of a datagram socket that has been shut down.
        if (kind_ == FileKind::datagram && use_->waiters.is_eventful()) {
          return files::pass_on(use_, call_.system_call());
        }
        result = wait_.as_file_allows();
        if (std::exchange(skipped, false) || result == 0 || puts_off_check_of_rights()) continue;
      }
      if (result <= 0) return done_ != 0 ? done_ : result;
      record_progress(result);
      if (!wants_more()) return done_;
    }
  }

  // That check must not cut a transfer short.
  bool puts_off_check_of_rights() {
    if (done_ == 0 || !this_fiber().take(kCheckRights)) return false;
    owes_check_of_rights_ = true;
    return true;
  }

  [[nodiscard]] bool is_input() const { return request_.direction == kInput; }

  // The reader may be on another core, and the system call hides the wait for its record.
  void prefetch_peer() const {
    if (const files::OpenFile* peer = use_->hints.peer()) {
      prefetch_for_writing(peer->hints);
      prefetch_for_writing(peer->waiters);
    }
  }

  // A short read empties a TCP socket, unless it stopped at a FIN, an error, urgent data or a TLS
  // record. Until the next event another would be in vain. For a pipe that is woken directly it is
  // a guess, which is safe while the pipe is out of epoll: a nap or a registration looks again.
  [[nodiscard]] bool is_drained() const {
    if (!is_input() || use_->hints.drained_at() != wait_.seen()) return false;
    if (kind_ != FileKind::tcp) return use_->registration.events() == 0;
    return use_->mode.checked_at() != 0 && !use_->waiters.is_eventful() && use_->mode.is_exact();
  }

  [[nodiscard]] bool seems_all(long size) const {
    if (kind_ == FileKind::tcp) return request_.buffers.left() != 0;
    return size == use_->hints.last_write() && wait_.seen() == wait_.seen_at_first() + 1;
  }

  // An eventfd may be a semaphore, which one read empties only of a 1.
  [[nodiscard]] bool takes_several_reads() const {
    if (kind_ != FileKind::event) return false;
    uint64_t value = 0;
    return !read_user(value, static_cast<const uint64_t*>(request_.buffers.piece().iov_base)) ||
           value != 1;
  }

  void record_progress(long size) {
    const long size_of_last_read = !is_input() && takes_several_reads() ? 0 : size;
    done_ += size;
    request_.buffers.advance(size);
    files::unwatch_idle_peer(use_);
    if (!is_input()) {
      if (files::OpenFile* peer = use_->peer()) {
        peer->hints.set_last_write(size_of_last_read);
        peer->wake_directly();
      }
      if (kind_ == FileKind::unix_stream) wait_.renew();  // its timeout is for each piece
    } else if (seems_all(size) && request_.flags == 0 &&
               wait_.has_waited()) {  // a program that polls first never waits here
      use_->hints.set_drained_at(wait_.seen());
    }
  }

  [[nodiscard]] bool wants_more() const {
    if (request_.buffers.left() == 0 || wait_.is_last_attempt()) return false;
    if (!wait_.has_waited() && use_->mode.is_nonblocking() && use_->mode.is_exact()) {
      return false;
    }
    if (is_input()) return is_stream(kind_) && (request_.flags & MSG_WAITALL) != 0;
    return kind_ != FileKind::event;
  }

  [[gnu::always_inline]] long attempt() {
    if (!is_socket(kind_)) return attempt_on_file();
    if (done_ != 0 && (is_at_urgent_mark() || (kind_ == FileKind::tcp && would_take_error())))
      return 0;
    const int fd = use_.number();
    int flags = request_.flags | MSG_DONTWAIT;
    if (done_ == 0 && request_.flags_argument != 0) {
      SystemCall own = call_.system_call();
      own.args[0] = fd;
      own.args[request_.flags_argument] = flags;
      return pass_quick(own);
    }
    if (done_ != 0 && !is_input()) flags |= MSG_NOSIGNAL;
    if (const iovec& piece = request_.buffers.piece(); piece.iov_len != 0) {
      return sys::call(is_input() ? SYS_recvfrom : SYS_sendto, fd, piece.iov_base, piece.iov_len,
                       flags);
    }
    msghdr message{};
    message.msg_iov = const_cast<iovec*>(request_.buffers.next().data());
    message.msg_iovlen = request_.buffers.next().size();
    return sys::call(is_input() ? SYS_recvmsg : SYS_sendmsg, fd, &message, flags);
  }

  // One receive never reads past it.
  bool is_at_urgent_mark() {
    int at_mark = 0;
    if (is_input()) sys::call(SYS_ioctl, use_.number(), SIOCATMARK, &at_mark);
    return at_mark != 0;
  }

  // After partial progress, TCP keeps an error for the next call.
  bool would_take_error() {
    if ((files::ready_now(use_, request_.direction) & POLLHUP) == 0) return false;
    int unread = 0;
    if (is_input()) sys::call(SYS_ioctl, use_.number(), FIONREAD, &unread);
    return unread == 0;
  }

  [[gnu::always_inline]] long attempt_on_file() {
    const auto next = request_.buffers.next();
    const long result = sys::call(is_input() ? SYS_preadv2 : SYS_pwritev2, use_.number(),
                                  next.data(), next.size(), -1, 0, RWF_NOWAIT);
    if (result != -EOPNOTSUPP) return result;
    // Not every anonymous inode reports in poll whether a read would wait.
    if (kind_ != FileKind::pipe) return files::pass_on(use_, call_.system_call());
    if (files::ready_now(use_, request_.direction) == 0) return -EAGAIN;
    return files::pass_on(use_, {is_input() ? SYS_readv : SYS_writev,
                                 {0, sys::word(next.data()), sys::word(next.size())}});
  }

  const Call& call_;
  Request& request_;
  FileUse& use_;
  FileWait wait_;
  FileKind kind_;
  bool owes_check_of_rights_ = false;
  long done_ = 0;
};

// The route speaks for the file, and this for the call's own arguments.
bool can_attempt(const Request& request, FileKind kind) {
  if (request.buffers.left() == 0) return false;
  if (!is_socket(kind)) return request.flags_argument == 0;
  if ((request.flags & kFlagsForTheKernel) != 0) return false;
  // Room for a datagram may depend on its receiver, of which epoll knows nothing.
  if (request.direction == kOutput) return is_stream(kind);
  return (request.flags & (MSG_PEEK | MSG_WAITALL)) != (MSG_PEEK | MSG_WAITALL);
}

// A kick cuts short neither a plain read nor a write that a pipe takes whole.
bool blocks_in_kernel(const Request& request, const files::OpenFile& file, FileKind kind) {
  if (!files::prefers_kernel()) return false;
  if (request.direction == kOutput)
    return kind == FileKind::pipe && request.buffers.left() <= PIPE_BUF;
  return (request.flags & MSG_WAITALL) == 0 && (!is_socket(kind) || files::has_no_timeout(file));
}

// May end the fiber's turn, so no file may be in use.
void pay_for(const Call& call, Direction direction, bool is_local) {
  const Partner partner = is_local ? Partner::fiber : Partner::other_client;
  if (direction == kInput) return pay_for_read(partner);
  const bool is_same = !is_local && this_task().io.writes_again_to(call.arg<int>(0));
  pay_for_write(is_same ? Partner::same_client : partner);
}

long transfer(Call& call, Request request) {
  FileUse use(call.arg<int>(0));
  if (use.hidden()) return -EBADF;
  const files::Route route = use.route();
  const FileKind kind = route.kind;
  if (kind == FileKind::event && request.direction == kOutput && use->hints.peer() == nullptr)
    use->hints.set_peer(&*use);
  // The urgent byte may be gone before the netpoller looks, but its mark still ends a read.
  if (use && (request.flags & MSG_OOB) != 0) use->waiters.note_eventful();

  if (route.transfers_by_attempts && can_attempt(request, kind) &&
      !blocks_in_kernel(request, *use, kind)) {
    const long result = Transfer(call, request, use, kind).run();
    const bool is_local = use->peer() != nullptr;
    use.drop();
    if (result > 0) pay_for(call, request.direction, is_local);
    if (result != -ENOTSOCK) return result;
    files::forget(call.arg<int>(0));  // the socket was closed where weft could not see it
    return pass(call);
  }

  const bool writes = use && request.direction == kOutput;
  if (use && request.flags_argument == 0 && use->kind.load(acquire) == FileKind::emulated) {
    const files::Emulation emulation = use->emulation;
    use.drop();
    return files::serve_emulated(call, request.direction, emulation);
  }
  files::OpenFile* peer = writes ? use->peer() : nullptr;
  files::OpenFile* source = is_socket(kind) && !writes ? &*use : nullptr;
  const uint64_t seen = source != nullptr ? source->waiters.count(kInput) : 0;
  if (route.parks_until_ready) files::unwatch_if_leaving(use);
  use.drop();
  if (kind == FileKind::terminal)
    return signals::call_on_terminal(call.system_call(), Pace::unknown);
  const bool never_waits = is_socket(kind) && (request.flags & MSG_DONTWAIT) != 0;
  const long result = never_waits ? pass_quick(call.system_call()) : pass(call);
  if (source != nullptr && never_waits) note_if_empty(*source, request, result, seen);
  // A reader that is not used to direct wakes is in the epoll set, or in the kernel.
  if (peer != nullptr && result > 0 &&
      (!files::prefers_kernel() || peer->hints.is_woken_directly())) {
    peer->wake_directly();
  }
  if (writes && is_socket(kind) && result > 0) pay_for(call, kOutput, peer != nullptr);
  return result;
}

Buffers lone_buffer(const Call& call) { return {call.arg<void*>(1), call.arg<size_t>(2)}; }

// preadv2 and pwritev2 are readv and writev if they name no offset and no flags.
Buffers vector_of(const Call& call) {
  const bool is_extended = call.number() == SYS_preadv2 || call.number() == SYS_pwritev2;
  if (is_extended && (call.arg(3) != -1 || call.arg<int>(5) != 0)) return {};
  return {call.arg<const iovec*>(1), call.arg<size_t>(2)};
}

// Descriptors that travel in a message reach another process, as in a fork. True if the message has
// any other control data, which holds for all of its bytes and not just for the first.
bool look_at_control_data(const msghdr& message) {
  bool has_other = false;
  cmsghdr header{};
  for (size_t at = 0; at + sizeof header <= message.msg_controllen;
       at += CMSG_ALIGN(header.cmsg_len)) {
    const auto* address = static_cast<const std::byte*>(message.msg_control) + at;
    if (!copy_user(&header, address, sizeof header) || header.cmsg_len < sizeof header ||
        header.cmsg_len > message.msg_controllen - at) {
      break;
    }
    const bool has_rights = header.cmsg_level == SOL_SOCKET && header.cmsg_type == SCM_RIGHTS;
    has_rights ? files::before_fork() : void(has_other = true);
  }
  return has_other;
}

// Out of line, to keep the header off the stack while the call waits.
[[gnu::noinline]] Request request_in(const msghdr* address, Direction direction, int flags,
                                     uint8_t flags_argument) {
  Request request{direction, {}, flags, flags_argument};
  msghdr message{};
  if (!read_user(message, address)) return request;
  if (direction == kOutput && look_at_control_data(message)) return request;
  // Ancillary data can end a MSG_WAITALL early, and cannot be gathered from several attempts.
  if ((flags & MSG_WAITALL) == 0 || message.msg_controllen == 0) {
    request.buffers = {message.msg_iov, message.msg_iovlen};
  }
  return request;
}

// Finding out what a file is takes a system call. A placed fiber need not, as the sockets that the
// process has made are known. Nor need one that has opened a path, as that rarely leads to a file
// that it could park on. A terminal that wants job control refuses, and is then read the long way.
long read_file(Call& call) {
  const int fd = call.arg<int>(0);
  if ((files::prefers_kernel() || this_task().io.has_just_opened(fd)) && files::is_unknown(fd)) {
    if (const long result = pass(call); result != -EIO) return result;
  }
  return transfer(call, {kInput, lone_buffer(call)});
}

// Not by its route, which would tell a bound fiber nothing.
[[gnu::noinline]] bool is_anonymous_inode(int fd) {
  const FileUse use(fd);
  if (!use) return false;
  if (use->kind.load() == FileKind::unknown) files::classify(*use);
  return use->kind.load() == FileKind::event;
}

}  // namespace

long shim_read(Call& call) {
  if (signals::some_signalfd_reads_caught() && is_anonymous_inode(call.arg<int>(0))) [[unlikely]] {
    return signals::read_possible_signalfd(call, lone_buffer(call).piece(), read_file);
  }
  return read_file(call);
}
long shim_write(Call& call) { return transfer(call, {kOutput, lone_buffer(call)}); }
long shim_readv(Call& call) {
  const auto read_vector = [](Call& same) { return transfer(same, {kInput, vector_of(same)}); };
  if (signals::some_signalfd_reads_caught() && is_anonymous_inode(call.arg<int>(0))) [[unlikely]] {
    iovec first{};
    if (call.arg(2) > 0 && read_user(first, call.arg<const iovec*>(1))) {
      return signals::read_possible_signalfd(call, first, read_vector);
    }
  }
  return read_vector(call);
}

long shim_read_at(Call& call) {
  return files::any_is_emulated() ? transfer(call, {kInput}) : pass(call);
}

// A splice that waits holds the lock of its pipe, for which an attempt would wait with its P.
long shim_splice(Call& call) {
  for (const int fd : {call.arg<int>(0), call.arg<int>(call.number() == SYS_splice ? 2 : 1)}) {
    const FileUse use(fd);
    if (use.hidden()) return -EBADF;
    if (use && use->kind.load() == FileKind::unknown) files::classify(*use);
    if (!use || use->kind.load() != FileKind::pipe) continue;
    use->mode.note_unusual();
    if (files::OpenFile* peer = use->peer()) peer->mode.note_unusual();
  }
  return pass(call);
}
long shim_writev(Call& call) { return transfer(call, {kOutput, vector_of(call)}); }
long shim_write_at(Call& call) { return transfer(call, {kOutput}); }

long shim_recvfrom(Call& call) {
  return transfer(call, {kInput, lone_buffer(call), call.arg<int>(3), 3});
}

long shim_sendto(Call& call) {
  return transfer(call, {kOutput, lone_buffer(call), call.arg<int>(3), 3});
}

long shim_recvmsg(Call& call) {
  return transfer(call, request_in(call.arg<const msghdr*>(1), kInput, call.arg<int>(2), 2));
}

long shim_sendmsg(Call& call) {
  return transfer(call, request_in(call.arg<const msghdr*>(1), kOutput, call.arg<int>(2), 2));
}

// Parks if only the first message is waited for. The result counts messages, so it stands for one
// byte, which any success uses up.
long shim_recvmmsg(Call& call) {
  const int flags = call.arg<int>(3);
  const bool waits_once = (flags & MSG_WAITFORONE) != 0 || call.arg<unsigned>(2) == 1;
  const bool parks = waits_once && (flags & MSG_WAITALL) == 0 && call.arg(4) == 0;
  return transfer(call, {kInput, {call.arg<void*>(1), parks ? 1U : 0U}, flags, 3});
}

long shim_sendmmsg(Call& call) {
  const size_t count = std::min<size_t>(call.arg<unsigned>(2), UIO_MAXIOV);
  for (const mmsghdr& entry : std::span(call.arg<const mmsghdr*>(1), count)) {
    msghdr message{};
    if (!read_user(message, &entry.msg_hdr)) break;
    look_at_control_data(message);
  }
  return transfer(call, {kOutput, {}, call.arg<int>(3), 3});
}

}  // namespace weft
