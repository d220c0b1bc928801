// Making sockets and pipes, and connecting them.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "shims/io/file_traits.h"
#include "shims/io/readiness.h"

namespace weft {
namespace {

using files::FileUse;
using files::FileWait;
using files::Kind;
using files::OpenFile;

constexpr int kCreationFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

// For socket and socketpair, whose first arguments are the same.
Kind kind_asked_for(const Call& call) {
  return files::kind_of_socket(call.arg<int>(0), call.arg<int>(1) & ~kCreationFlags,
                               call.arg<int>(2));
}

long create_pair(const Call& call, const int* numbers, Kind kind, long flags) {
  const uint64_t era = files::current_era();
  const long result = pass(call);
  std::array<int, 2> ends{};
  if (result != 0 || !copy_user(ends.data(), numbers, sizeof ends)) return result;
  const bool nonblocking = (flags & O_NONBLOCK) != 0;
  files::pair_up(files::add_created(ends[0], kind, nonblocking, era),
                 files::add_created(ends[1], kind, nonblocking, era));
  return result;
}

// No flag makes one accept non-blocking. So fibers take turns to look and then accept, and only a
// rival outside the process can leave one of them waiting in the kernel.
class AcceptTurn {
 public:
  explicit AcceptTurn(OpenFile& listener) : listener_(listener) {
    uint8_t seen = kFree;
    while (!listener.accepters.compare_exchange_weak(seen, seen == kFree ? kTaken : kWanted)) {
    }
    is_mine_ = seen == kFree;
  }
  ~AcceptTurn() {
    if (is_mine_ && listener_.accepters.exchange(kFree) == kWanted) {
      files::announce(listener_, files::kInput);
    }
  }
  AcceptTurn(const AcceptTurn&) = delete;
  AcceptTurn& operator=(const AcceptTurn&) = delete;

  explicit operator bool() const { return is_mine_; }

 private:
  enum : uint8_t { kFree, kTaken, kWanted };

  OpenFile& listener_;
  bool is_mine_;
};

long accept_when_ready(const Call& call, FileUse& listener) {
  FileWait wait(listener, files::kInput, WaitReason::accept);
  for (;;) {
    if (const AcceptTurn turn(*listener); turn && files::ready_now(listener, files::kInput) != 0) {
      return files::pass_on(listener, call.system_call());
    }
    if (const long verdict = wait.as_file_allows()) return verdict;
  }
}

}  // namespace

long shim_socket(Call& call) {
  const uint64_t era = files::current_era();
  const long fd = pass(call);
  if (fd >= 0) files::add_created(fd, kind_asked_for(call), (call.arg(1) & O_NONBLOCK) != 0, era);
  return fd;
}

long shim_socketpair(Call& call) {
  return create_pair(call, call.arg<const int*>(3), kind_asked_for(call), call.arg(1));
}

long shim_pipe(Call& call) {
  const long flags = call.number() == SYS_pipe2 ? call.arg(1) : 0;
  return create_pair(call, call.arg<const int*>(0), Kind::pipe, flags);
}

long shim_accept(Call& call) {
  const int flags = call.number() == SYS_accept4 ? call.arg<int>(3) : 0;
  const uint64_t era = files::current_era();
  FileUse listener(call.arg<int>(0));
  if (listener.hidden()) return -EBADF;
  const Kind kind = listener.kind();
  if (!is_socket(kind) || (flags & ~kCreationFlags) != 0) {
    listener.drop();
    return pass(call);
  }
  const bool waits = !listener->nonblocking && files::is_listening(*listener);
  const long fd =
      waits ? accept_when_ready(call, listener) : files::pass_on(listener, call.system_call());
  if (fd < 0) return fd;
  OpenFile* accepted = files::add_created(fd, kind, (flags & SOCK_NONBLOCK) != 0, era);
  if (accepted != nullptr && listener->unusual) accepted->unusual = true;
  return fd;
}

long shim_connect(Call& call) {
  FileUse use(call.arg<int>(0));
  if (use.hidden()) return -EBADF;
  const bool waits = use.kind() == Kind::tcp && !use->nonblocking && !use->unusual;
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
    use->checked_at = 0;
  } else {
    (is_unusual ? use->unusual : use->eventful) = true;
  }
  return 0;
}

}  // namespace weft
