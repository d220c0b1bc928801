#include "tests/stress/support/channels.h"

#include <netinet/tcp.h>

#include <mutex>

Channel open_channel(Kind kind) {
  if (kind == Kind::pipe) return make_pipe();
  if (kind == Kind::unix_stream) return make_unix_pair();
  if (kind == Kind::unix_datagram) return make_unix_pair(SOCK_DGRAM);
  if (kind == Kind::unix_packet) return make_unix_pair(SOCK_SEQPACKET);
  // The writer, who usually closes first, gets the accepted end of the one listener. So every
  // TIME_WAIT is on one port, and long runs do not use up the machine's.
  static const Endpoint listener = make_listener();
  static std::mutex pairing;  // or a thread could accept the client of another
  const std::scoped_lock guard(pairing);
  const Channel channel{listener.new_client(), accept_from(listener)};
  for (const int fd : {channel.in, channel.out}) set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  return channel;
}

void close_channel(const Channel& channel) {
  CHECK(close(channel.out) == 0 && close(channel.in) == 0);
}

void set_option(int fd, int level, int option, int value) {
  CHECK(setsockopt(fd, level, option, &value, sizeof value) == 0);
}

int accept_from(const Endpoint& listener) {
  const int fd = accept(listener.fd, nullptr, nullptr);
  CHECK(fd >= 0);
  return fd;
}

void set_nonblocking(int fd, bool on) {
  const int others = fcntl(fd, F_GETFL) & ~O_NONBLOCK;
  CHECK(fcntl(fd, F_SETFL, others | (on ? O_NONBLOCK : 0)) == 0);
}

void close_with_reset(int fd) {
  const linger at_once{1, 0};
  setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);  // a pipe just closes
  CHECK(close(fd) == 0);
}
