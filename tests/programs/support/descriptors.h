// Pipes and sockets to test on. Every address is local to the machine.
#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "tests/programs/support/program.h"

// What is written to `out` can be read from `in`.
struct Channel {
  int in;
  int out;
};

inline Channel make_pipe() {
  int fds[2];
  CHECK_EQUAL(pipe(fds), 0);
  return {fds[0], fds[1]};
}

inline Channel make_unix_pair(int type = SOCK_STREAM) {
  int fds[2];
  CHECK_EQUAL(socketpair(AF_UNIX, type, 0, fds), 0);
  return {fds[0], fds[1]};
}

// A socket bound to an address that the kernel chose: a loopback port, or an abstract name.
struct Endpoint {
  Endpoint(int family, int type) : fd(socket(family, type, 0)), kind(type) {
    address.ss_family = family;
    if (family == AF_INET) {
      reinterpret_cast<sockaddr_in&>(address).sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    }
    CHECK_EQUAL(bind(fd, name(), family == AF_INET ? sizeof(sockaddr_in) : sizeof(sa_family_t)), 0);
    CHECK_EQUAL(getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size), 0);
  }

  const sockaddr* name() const { return reinterpret_cast<const sockaddr*>(&address); }
  int new_socket() const { return socket(address.ss_family, kind, 0); }
  int new_client() const {
    const int client = new_socket();
    CHECK_EQUAL(connect(client, name(), size), 0);
    return client;
  }

  int fd;
  int kind;
  sockaddr_storage address{};
  socklen_t size = sizeof address;
};

inline Endpoint make_listener(int family = AF_INET, int backlog = SOMAXCONN) {
  const Endpoint listener(family, SOCK_STREAM);
  CHECK_EQUAL(listen(listener.fd, backlog), 0);
  return listener;
}

inline Channel make_tcp_pair() {
  const Endpoint listener = make_listener();
  const int out = listener.new_client();
  const int in = accept(listener.fd, nullptr, nullptr);
  close(listener.fd);
  return {in, out};
}

inline void put(int fd, char byte = 'x') { CHECK_EQUAL(write(fd, &byte, 1), 1); }

inline char take(int fd) {
  char byte = 0;
  CHECK_EQUAL(read(fd, &byte, 1), 1);
  return byte;
}

// Runs `action` on another thread, once this one has had time to block.
template <class Action>
pthread_t soon(const Action& action) {
  return start([=] {
    settle();
    action();
  });
}

inline pthread_t put_soon(int fd) {
  return soon([=] { put(fd); });
}

// Far more than any pipe or socket holds.
inline char plenty[32 << 20];

// Writes until a write would block, and returns how much that took.
inline long fill(int fd) {
  const int flags = fcntl(fd, F_GETFL);
  fcntl(fd, F_SETFL, flags | O_NONBLOCK);
  long total = 0;
  for (long count; (count = write(fd, plenty, 4096)) > 0;) total += count;
  CHECK_EQUAL(errno, EAGAIN);
  fcntl(fd, F_SETFL, flags);
  return total;
}

// Reads to the end of the stream, and returns how much there was.
inline long drain(int fd) {
  char buffer[65536];
  long total = 0;
  for (long count; (count = read(fd, buffer, sizeof buffer)) != 0; total += count) CHECK(count > 0);
  return total;
}

// `option` is SO_RCVTIMEO or SO_SNDTIMEO.
inline void set_timeout(int fd, int option, long ms) {
  const timeval timeout{ms / 1000, ms % 1000 * 1000};
  CHECK_EQUAL(setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof timeout), 0);
}

inline int watch(int fd, uint32_t events = EPOLLIN, int epoll = epoll_create1(0)) {
  epoll_event event{events, {.fd = fd}};
  CHECK_EQUAL(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), 0);
  return epoll;
}

inline fd_set fd_set_of(int fd) {
  fd_set set{};
  FD_SET(fd, &set);
  return set;
}
