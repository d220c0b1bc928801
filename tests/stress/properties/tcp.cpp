// Loopback connections are made, used and ended in random ways. Packets take their time, so each
// step that sends something also waits for it to arrive.
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "tests/stress/properties/transcript.h"
#include "tests/stress/support/calls.h"
#include "tests/stress/support/channels.h"
#include "tests/stress/support/stream.h"

namespace {

constexpr int kConnections = 40;

int unread(int fd) {
  int count = 0;
  CHECK_EQUAL(ioctl(fd, FIONREAD, &count), 0);
  return count;
}

int state_of(int fd) {
  tcp_info info{};
  socklen_t size = sizeof info;
  CHECK_EQUAL(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size), 0);
  return info.tcpi_state;
}

// A connect that does not block ends with a wait and a look at SO_ERROR.
int connect_somehow(const Endpoint& target, Random& random) {
  const int fd = target.new_socket();
  const bool blocks = random.one_in(2);
  set_nonblocking(fd, !blocks);
  if (random.one_in(3)) set_timeout(fd, SO_SNDTIMEO, kForeverMs);
  record("connect", blocks, told(connect(fd, target.name(), target.size)));
  CHECK(pick_wait(random).call(fd, POLLOUT, -1) > 0);
  int error = 0;
  socklen_t size = sizeof error;
  CHECK_EQUAL(getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size), 0);
  record("connected", fd, error, told(fcntl(fd, F_GETFL)));
  return fd;
}

Channel connect_pair(const Endpoint& listener, Random& random) {
  const bool blocks = random.one_in(4);
  set_nonblocking(listener.fd, !blocks);
  set_timeout(listener.fd, SO_RCVTIMEO, 1);
  record("accept early", blocks, told(accept(listener.fd, nullptr, nullptr)));
  set_timeout(listener.fd, SO_RCVTIMEO,
              random.one_of({0L, kForeverMs}));  // a new socket inherits it

  const int client = connect_somehow(listener, random);
  if (!blocks) CHECK(pick_wait(random).call(listener.fd, POLLIN, -1) > 0);
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  const int server = accept4(listener.fd, reinterpret_cast<sockaddr*>(&peer), &size,
                             random.one_of<int>({0, SOCK_NONBLOCK, SOCK_CLOEXEC}));
  record("accept4", told(server), size, told(fcntl(server, F_GETFL)), told(fcntl(server, F_GETFD)));
  for (const int fd : {client, server}) set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  return {client, server};
}

void receive(int fd, Random& random) {
  char data[2000];
  const Transfer& read = pick_read(random, true);
  const int flags = random.one_of<int>({0, MSG_PEEK, MSG_WAITALL, MSG_DONTWAIT, MSG_TRUNC});
  const int size = random.size(sizeof data);
  set_timeout(fd, SO_RCVTIMEO, 1);
  record(read.name, fd, size, flags, told(read.call(fd, data, size, flags)));
}

void send_and_settle(const Channel& channel, Random& random) {
  const Transfer& write = pick_write(random, true);
  const int before = unread(channel.in);
  const int size = random.size(2000);
  record(write.name, channel.out, size, told(write.call(channel.out, stream_at(0), size, 0)));
  WAIT_UNTIL(unread(channel.in) == before + size);
}

void look(int fd, Random& random) {
  const Wait& wait = pick_wait(random);
  const short events = random.one_of({POLLIN, POLLOUT});
  record(wait.name, fd, events, told(wait.call(fd, events, random.below(2))));
}

void converse(const Channel& channel, Random& random) {
  for (int step = random.below(8); step > 0; --step) {
    const Channel way = random.one_in(2) ? channel : Channel{channel.out, channel.in};
    if (!random.one_in(4)) send_and_settle(way, random);
    if (random.one_in(2)) look(way.in, random);
    if (random.one_in(2)) receive(way.in, random);
  }
}

// The accepted end goes first, and the other finds out.
void part(const Channel& channel, Random& random) {
  const int way = random.below(3);
  if (way == 0) CHECK_EQUAL(shutdown(channel.out, SHUT_WR), 0);
  if (way == 1) CHECK_EQUAL(close(channel.out), 0);  // a reset if there is unread data
  if (way == 2) close_with_reset(channel.out);
  WAIT_UNTIL(state_of(channel.in) != TCP_ESTABLISHED);
  record("parted", way, state_of(channel.in));
  look(channel.in, random);
  for (int reads = random.below(4); reads > 0; --reads) receive(channel.in, random);
  if (way == 0) {
    send_and_settle({channel.out, channel.in}, random);
    receive(channel.out, random);
    CHECK_EQUAL(close(channel.out), 0);
  } else {
    record("write late", told(write(channel.in, "x", 1)));
    WAIT_UNTIL(state_of(channel.in) == TCP_CLOSE);
    record("write later", told(write(channel.in, "x", 1)));
  }
  close_with_reset(channel.in);
}

}  // namespace

THREAD_CASE(tcp) {
  Random random = begin_transcript();
  const Endpoint listener = make_listener();
  const Endpoint deaf(AF_INET, SOCK_STREAM);
  for (int count = 0; count < kConnections; ++count) {
    if (random.one_in(4)) close(connect_somehow(deaf, random));
    const Channel channel = connect_pair(listener, random);
    converse(channel, random);
    part(channel, random);
  }
}
