// Making sockets and pipes, and connecting them.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "shims/io/readiness.h"
#include "shims/io/traits.h"

namespace weft {
namespace {

using files::FileKind;
using files::FileUse;
using files::FileWait;
using files::OpenFile;

constexpr int kCreationFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

// For socket and socketpair, whose first arguments are the same.
FileKind kind_asked_for(const Call& call) {
  return files::kind_of_socket(call.arg<int>(0), call.arg<int>(1) & ~kCreationFlags,
                               call.arg<int>(2));
}

long create_pair(const Call& call, const int* numbers, FileKind kind, long flags) {
  const uint64_t generation = files::current_generation();
  const long result = pass(call);
  std::array<int, 2> ends{};
  if (result != 0 || !copy_user(ends.data(), numbers, sizeof ends)) return result;
  const bool nonblocking = (flags & O_NONBLOCK) != 0;
  files::pair_up(files::add_created(ends[0], kind, nonblocking, generation),
                 files::add_created(ends[1], kind, nonblocking, generation));
  return result;
}

long accept_when_ready(const Call& call, FileUse& listener) {
  FileWait wait(listener, files::kInput, WaitReason::accept);
  for (;;) {
    if (listener->accept_turns.try_take()) {
      const bool is_ready = files::ready_now(listener, files::kInput) != 0;
      const long result = is_ready ? files::pass_on(listener, call.system_call()) : 0;
      if (listener->accept_turns.give_back()) listener->waiters.announce(files::kInput);
      if (is_ready) return result;
    }
    if (const long verdict = wait.as_file_allows()) return verdict;
  }
}

}  // namespace

long shim_socket(Call& call) {
  const uint64_t generation = files::current_generation();
  const long fd = pass(call);
  if (fd >= 0)
    files::add_created(fd, kind_asked_for(call), (call.arg(1) & O_NONBLOCK) != 0, generation);
  return fd;
}

long shim_socketpair(Call& call) {
  return create_pair(call, call.arg<const int*>(3), kind_asked_for(call), call.arg(1));
}

long shim_pipe(Call& call) {
  const long flags = call.number() == SYS_pipe2 ? call.arg(1) : 0;
  return create_pair(call, call.arg<const int*>(0), FileKind::pipe, flags);
}

long shim_accept(Call& call) {
  const int flags = call.number() == SYS_accept4 ? call.arg<int>(3) : 0;
  const uint64_t generation = files::current_generation();
  FileUse listener(call.arg<int>(0));
  if (listener.hidden()) return -EBADF;
  const FileKind kind = listener.route().kind;
  if (!is_socket(kind) || (flags & ~kCreationFlags) != 0) {
    listener.drop();
    return pass(call);
  }
  const bool waits = !(files::prefers_kernel() && files::has_no_timeout(*listener)) &&
                     !listener->mode.is_nonblocking() && files::is_listening(*listener);
  if (!waits) files::unwatch_if_leaving(listener);
  const long fd =
      waits ? accept_when_ready(call, listener) : files::pass_on(listener, call.system_call());
  if (fd < 0) return fd;
  OpenFile* accepted = files::add_created(fd, kind, (flags & SOCK_NONBLOCK) != 0, generation);
  if (accepted != nullptr && listener->mode.is_unusual()) accepted->mode.note_unusual();
  return fd;
}

long shim_connect(Call& call) {
  FileUse use(call.arg<int>(0));
  if (use.hidden()) return -EBADF;
  const files::Route route = use.route();
  const bool waits =
      route.kind == FileKind::tcp && route.transfers_by_attempts && !use->mode.is_nonblocking();
  const long begun = waits ? files::call_without_waiting(*use, call.system_call()) : kRestartAlways;
  if (begun == kRestartAlways) {
    use.drop();
    return pass(call);
  }
  if (begun != -EINPROGRESS && begun != -EALREADY) return begun;
  FileWait wait(use, files::kOutput, WaitReason::connect);
  while (files::ready_now(use, files::kOutput) == 0) {
    if (const long verdict = wait.as_file_allows()) return verdict == -EAGAIN ? begun : verdict;
  }
  // A second connect reports the outcome, and leaves the socket as a blocking one would have.
  SystemCall again = call.system_call();
  again.args[0] = use.number();
  return pass_quick(again);
}

long shim_setsockopt(Call& call) {
  const long result = pass(call);
  if (result != 0) return result;
  const auto is = [&](int level, int name) {
    return call.arg<int>(1) == level && call.arg<int>(2) == name;
  };
  const bool is_timeout = is(SOL_SOCKET, SO_RCVTIMEO_OLD) || is(SOL_SOCKET, SO_SNDTIMEO_OLD) ||
                          is(SOL_SOCKET, SO_RCVTIMEO_NEW) || is(SOL_SOCKET, SO_SNDTIMEO_NEW);
  const bool is_unusual = is(SOL_SOCKET, SO_RCVLOWAT) || is(SOL_TCP, TCP_FASTOPEN_CONNECT);
  if (!is_timeout && !is_unusual && !is(SOL_TCP, TCP_ULP)) return 0;
  const FileUse use(call.arg<int>(0));
  if (!use) return 0;
  const Locked locked(use->setup_lock);
  if (is_timeout) {
    use->mode.set_checked_at(0);
  } else {
    is_unusual ? use->mode.note_unusual() : use->waiters.note_eventful();
  }
  return 0;
}

}  // namespace weft
