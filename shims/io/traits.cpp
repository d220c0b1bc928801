#include "shims/io/traits.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "shims/io/files.h"

namespace weft::files {
namespace {

// No other process gets a file with a temporary O_NONBLOCK. Both sides are seq_cst:
//   call_without_waiting():  count itself in          read the generation
//   before_fork():           begin a new generation   wait until the count is 0
alignas(64) constinit std::atomic<uint32_t> temporary_flags{0};

// The pipe end last classified, by a hash of its inode. A collision only costs the direct wakes.
constinit std::array<std::atomic<OpenFile*>, 256> recent_pipes{};

template <class T = int>
T socket_option(int fd, int name) {
  T value{};
  socklen_t size = sizeof value;
  sys::call(SYS_getsockopt, fd, SOL_SOCKET, name, &value, &size);
  return value;
}

Nanos socket_timeout(int fd, int name) {
  const auto timeout = socket_option<timeval>(fd, name);
  return to_nanos({timeout.tv_sec, timeout.tv_usec * kMicrosecond});
}

struct Inode {
  long error;
  uint32_t type;
  uint64_t number;
};

// Unlike fstat, this asks no file server, which might be a fiber of this process.
[[gnu::noinline]] Inode inode_of(int fd) {
  struct statx status{};
  const long error = sys::call(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                               STATX_TYPE | STATX_INO, &status);
  return {error, static_cast<uint32_t>(status.stx_mode & S_IFMT), status.stx_ino};
}

[[gnu::noinline]] bool is_on(int fd, long file_system) {
  struct statfs status{};
  return sys::call(SYS_fstatfs, fd, &status) == 0 && status.f_type == file_system;
}

[[gnu::noinline]] bool is_terminal(int fd) {
  std::array<std::byte, 64> settings{};  // room for the kernel's termios
  return sys::call(SYS_ioctl, fd, TCGETS, settings.data()) == 0;
}

FileKind kind_of(int fd, const Inode& inode) {
  if (inode.error != 0) return inode.error == -EBADF ? FileKind::unknown : FileKind::plain;
  switch (inode.type) {
    case S_IFSOCK:
      return kind_of_socket(socket_option(fd, SO_DOMAIN), socket_option(fd, SO_TYPE),
                            socket_option(fd, SO_PROTOCOL));
    case S_IFIFO: return is_on(fd, PIPEFS_MAGIC) ? FileKind::pipe : FileKind::device;
    case S_IFCHR: return is_terminal(fd) ? FileKind::terminal : FileKind::device;
    case 0: return is_on(fd, ANON_INODE_FS_MAGIC) ? FileKind::event : FileKind::device;
    default: return FileKind::plain;
  }
}

void find_other_end(OpenFile& file, uint64_t inode) {
  file.hints.set_pipe_inode(inode);
  OpenFile* other = recent_pipes[inode % recent_pipes.size()].exchange(&file);
  if (other != nullptr && other != &file && other->hints.pipe_inode() == inode)
    pair_up(&file, other);
}

void read_mode(OpenFile& file, FileKind kind) {
  const int fd = file.number();
  const Nanos time = now();
  const long flags = sys::call(SYS_fcntl, fd, F_GETFL);
  file.mode.set_nonblocking(flags >= 0 && (flags & O_NONBLOCK) != 0);
  if (is_socket(kind)) {
    file.mode.set_timeout(kInput, socket_timeout(fd, SO_RCVTIMEO));
    file.mode.set_timeout(kOutput, socket_timeout(fd, SO_SNDTIMEO));
    if (socket_option(fd, SO_RCVLOWAT) > 1) file.mode.note_unusual();
  }
  file.mode.set_checked_at(time);
}

}  // namespace

void before_fork() {
  ++times_shared;
  spin_until([] { return temporary_flags == 0; });
}

FileKind kind_of_socket(int domain, int type, int protocol) {
  if (type == SOCK_DGRAM || type == SOCK_RAW) return FileKind::datagram;
  if (domain == AF_UNIX) return type == SOCK_STREAM ? FileKind::unix_stream : FileKind::datagram;
  const bool internet = domain == AF_INET || domain == AF_INET6;
  const bool tcp = internet && type == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP);
  return tcp ? FileKind::tcp : FileKind::device;
}

[[gnu::noinline]] void classify(OpenFile& file) {
  const Locked locked(file.setup_lock);
  if (file.kind != FileKind::unknown) return;
  const Inode inode = inode_of(file.number());
  const FileKind kind = kind_of(file.number(), inode);
  if (kind >= FileKind::event) read_mode(file, kind);
  if (kind == FileKind::pipe) find_other_end(file, inode.number);
  file.kind = kind;
}

[[gnu::noinline]] void refresh(OpenFile& file) {
  const Locked locked(file.setup_lock);
  read_mode(file, file.kind);
}

bool is_listening(OpenFile& file) {
  if (file.mode.is_known_to_listen()) return true;
  if (socket_option(file.number(), SO_ACCEPTCONN) == 0) return false;
  file.mode.note_listening();
  return true;
}

long call_without_waiting(OpenFile& file, const SystemCall& call) {
  const Locked locked(file.setup_lock);
  long result = kRestartAlways;
  ++temporary_flags;
  if (file.mode.is_exact()) {
    const int on = 1;
    const int before = file.mode.is_nonblocking() ? 1 : 0;
    sys::call(SYS_ioctl, file.number(), FIONBIO, &on);
    result = pass_quick(call);
    sys::call(SYS_ioctl, file.number(), FIONBIO, &before);
  }
  --temporary_flags;
  return result;
}

void pair_up(OpenFile* one, OpenFile* other) {
  if (one == nullptr || other == nullptr) return;
  one->hints.set_peer(other);
  other->hints.set_peer(one);
  if (other->mode.is_unusual()) one->mode.note_unusual();
}

}  // namespace weft::files
