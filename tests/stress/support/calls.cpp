#include "tests/stress/support/calls.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <cerrno>
#include <csignal>
#include <span>

namespace {

// A buffer in three pieces, the middle one empty, for resuming a transfer to get wrong.
struct Pieces {
  Pieces(char* data, size_t size)
      : parts{{data, size / 3}, {nullptr, 0}, {data + size / 3, size - size / 3}} {
    message.msg_iov = parts;
    message.msg_iovlen = std::size(parts);
  }

  iovec parts[3];  // NOLINT(modernize-use-default-member-init): it needs the arguments
  msghdr message{};
};

#define TRANSFER(name, sockets_only, ...)                                                  \
  Transfer {                                                                               \
    #name, sockets_only, [](int fd, char* data, size_t size, [[maybe_unused]] int flags) { \
      [[maybe_unused]] Pieces pieces(data, size);                                          \
      return name(__VA_ARGS__);                                                            \
    }                                                                                      \
  }

constexpr Transfer kReads[] = {
    TRANSFER(read, false, fd, data, size),
    TRANSFER(readv, false, fd, pieces.parts, 3),
    TRANSFER(syscall, false, SYS_read, fd, data, size),
    TRANSFER(preadv2, false, fd, pieces.parts, 3, -1, 0),
    TRANSFER(recv, true, fd, data, size, flags),
    TRANSFER(recvmsg, true, fd, &pieces.message, flags),
};

constexpr Transfer kWrites[] = {
    TRANSFER(write, false, fd, data, size),
    TRANSFER(writev, false, fd, pieces.parts, 3),
    TRANSFER(syscall, false, SYS_write, fd, data, size),
    TRANSFER(pwritev2, false, fd, pieces.parts, 3, -1, 0),
    TRANSFER(send, true, fd, data, size, flags),
    TRANSFER(sendmsg, true, fd, &pieces.message, flags),
};

const Transfer& pick_from(std::span<const Transfer> calls, Random& random, bool on_socket) {
  for (;;) {
    const Transfer& call = random.pick(calls);
    if (on_socket || !call.sockets_only) return call;
  }
}

// ppoll is given the mask that the thread has anyway.
template <bool WithMask>
int wait_by_poll(int fd, short events, int timeout_ms) {
  pollfd entry{fd, events, 0};
  const timespec time{timeout_ms / 1000, timeout_ms % 1000 * 1'000'000L};
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  const int ready = WithMask ? ppoll(&entry, 1, timeout_ms < 0 ? nullptr : &time, &mask)
                             : poll(&entry, 1, timeout_ms);
  return ready > 0 ? entry.revents : ready;
}

int wait_by_select(int fd, short events, int timeout_ms) {
  fd_set set{};
  FD_SET(fd, &set);
  timeval time{timeout_ms / 1000, timeout_ms % 1000 * 1000L};
  const int ready =
      select(fd + 1, events == POLLIN ? &set : nullptr, events == POLLOUT ? &set : nullptr, nullptr,
             timeout_ms < 0 ? nullptr : &time);
  return ready > 0 && FD_ISSET(fd, &set) ? events : ready;
}

// A descriptor that is closed by cancellation too.
struct Epoll {
  ~Epoll() {
    const int error = errno;
    syscall(SYS_close, fd);
    errno = error;
  }
  const int fd = epoll_create1(0);
};

int wait_by_epoll(int fd, short events, int timeout_ms) {
  const Epoll epoll;
  epoll_event event{static_cast<uint32_t>(events), {}};
  if (epoll_ctl(epoll.fd, EPOLL_CTL_ADD, fd, &event) != 0) return -1;
  const int ready = epoll_wait(epoll.fd, &event, 1, timeout_ms);
  return ready > 0 ? static_cast<int>(event.events) : ready;
}

constexpr Wait kWaits[] = {
    {"poll", wait_by_poll<false>},
    {"ppoll", wait_by_poll<true>},
    {"select", wait_by_select},
    {"epoll_wait", wait_by_epoll},
};

}  // namespace

const Transfer& pick_read(Random& random, bool on_socket) {
  return pick_from(kReads, random, on_socket);
}

const Transfer& pick_write(Random& random, bool on_socket) {
  return pick_from(kWrites, random, on_socket);
}

const Wait& pick_wait(Random& random) { return random.pick(kWaits); }
