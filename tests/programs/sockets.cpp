// Connecting, accepting, timeouts, datagrams and ancillary data.
#include "tests/programs/support/descriptors.h"

namespace {

// The kernel counts these in ticks, and may end one up to a tick early.
constexpr long kSocketTimeoutMs = kBriefMs + 10;

// A message of `size` bytes, with room for one descriptor.
struct Message : msghdr {
  explicit Message(size_t size) : msghdr{}, part{plenty, size} {
    msg_iov = &part;
    msg_iovlen = 1;
    msg_control = control;
    msg_controllen = sizeof control;
  }
  cmsghdr& header() { return *reinterpret_cast<cmsghdr*>(control); }
  int& descriptor() { return *reinterpret_cast<int*>(CMSG_DATA(&header())); }

  iovec part;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))]{};
};

void send_descriptor(int socket, int fd, long size) {
  Message message(size);
  message.header().cmsg_len = CMSG_LEN(sizeof fd);
  message.header().cmsg_level = SOL_SOCKET;
  message.header().cmsg_type = SCM_RIGHTS;
  message.descriptor() = fd;
  CHECK_EQUAL(sendmsg(socket, &message, 0), size);
}

Channel make_udp_pair() {
  const Endpoint receiver(AF_INET, SOCK_DGRAM);
  return {receiver.fd, receiver.new_client()};
}

// A listener on which the next connect waits.
Endpoint make_full_listener(int family) {
  const Endpoint listener = make_listener(family, 0);
  listener.new_client();
  pollfd queued{listener.fd, POLLIN, 0};
  CHECK_EQUAL(poll(&queued, 1, -1), 1);
  return listener;
}

}  // namespace

CASE(many_acceptors_serve_many_clients) {
  for (const int family : {AF_INET, AF_UNIX}) {
    const Endpoint listener = make_listener(family);
    const Threads servers(40, [&](int) {
      const int fd = accept(listener.fd, nullptr, nullptr);
      put(fd, take(fd) + 1);
      close(fd);
    });
    settle();
    Threads(40, [&](int index) {
      const int fd = listener.new_client();
      put(fd, index);
      CHECK(take(fd) == index + 1 && drain(fd) == 0);
    }).join();
    servers.join();
  }
}

THREAD_CASE(accept_gives_the_address_flags_and_lowest_number) {
  const Endpoint listener = make_listener();
  for (const int flags : {0, SOCK_NONBLOCK | SOCK_CLOEXEC}) {
    const Endpoint client(AF_INET, SOCK_STREAM);
    const int lowest = dup(0);
    close(lowest);
    const pthread_t connector =
        soon([&] { CHECK_EQUAL(connect(client.fd, listener.name(), listener.size), 0); });
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    CHECK_EQUAL(accept4(listener.fd, reinterpret_cast<sockaddr*>(&peer), &size, flags), lowest);
    join(connector);
    CHECK(size == client.size && memcmp(&peer, client.name(), size) == 0);
    CHECK_EQUAL(fcntl(lowest, F_GETFL) & O_NONBLOCK, flags & O_NONBLOCK);
    CHECK_EQUAL(fcntl(lowest, F_GETFD), flags == 0 ? 0 : FD_CLOEXEC);
    CHECK_EQUAL((fcntl(listener.fd, F_GETFL) | fcntl(client.fd, F_GETFL)) & O_NONBLOCK, 0);
  }
}

THREAD_CASE(calls_that_cannot_succeed_do_not_wait) {
  for (const int family : {AF_INET, AF_UNIX}) {
    const Endpoint deaf(family, SOCK_STREAM);
    CHECK_FAILS(accept(deaf.fd, nullptr, nullptr), EINVAL);
    CHECK_FAILS(connect(deaf.new_socket(), deaf.name(), deaf.size), ECONNREFUSED);
    const Endpoint listener = make_listener(family);
    CHECK_FAILS(accept4(listener.fd, nullptr, nullptr, 1), EINVAL);
    fcntl(listener.fd, F_SETFL, O_NONBLOCK);
    CHECK_FAILS(accept(listener.fd, nullptr, nullptr), EAGAIN);
    CHECK_FAILS(connect(listener.new_client(), listener.name(), listener.size), EISCONN);
  }
  const Channel channel = make_tcp_pair();
  CHECK_FAILS(accept(make_udp_pair().in, nullptr, nullptr), EOPNOTSUPP);
  CHECK_FAILS(accept(make_pipe().in, nullptr, nullptr), ENOTSOCK);
  CHECK_FAILS(read(make_listener().fd, plenty, 1), ENOTCONN);
  CHECK_FAILS(recv(channel.in, plenty, 1, MSG_ERRQUEUE), EAGAIN);
  CHECK_FAILS(recv(channel.in, plenty, 1, MSG_OOB), EINVAL);
}

THREAD_CASE(connect_waits_for_room_in_the_backlog) {
  const Endpoint listener = make_full_listener(AF_UNIX);
  const Threads clients(4, [&](int) { put(listener.new_client()); });
  settle();
  close(accept(listener.fd, nullptr, nullptr));
  for (int i = 0; i < 4; ++i) CHECK_EQUAL(take(accept(listener.fd, nullptr, nullptr)), 'x');
  clients.join();
}

THREAD_CASE(connect_times_out) {
  for (const int family : {AF_INET, AF_UNIX}) {
    const Endpoint listener = make_full_listener(family);
    const int client = listener.new_socket();
    set_timeout(client, SO_SNDTIMEO, kSocketTimeoutMs);
    check_lasts_briefly([&] {
      CHECK_FAILS(connect(client, listener.name(), listener.size),
                  family == AF_INET ? EINPROGRESS : EAGAIN);
    });
  }
}

THREAD_CASE(receives_and_accept_time_out) {
  const Endpoint listener = make_listener();
  set_timeout(listener.fd, SO_RCVTIMEO, kSocketTimeoutMs);
  check_lasts_briefly([&] { CHECK_FAILS(accept(listener.fd, nullptr, nullptr), EAGAIN); });

  const int client = listener.new_client();
  const int heir = accept(listener.fd, nullptr, nullptr);  // inherits the timeout
  check_lasts_briefly([&] { CHECK_FAILS(read(heir, plenty, 1), EAGAIN); });
  put(client);
  check_lasts_briefly([&] { CHECK_EQUAL(recv(heir, plenty, 2, MSG_WAITALL), 1); });
}

THREAD_CASE(timeout_can_be_changed_through_a_duplicate) {
  for (const Channel channel : {make_unix_pair(), make_udp_pair()}) {
    for (int round = 0; round < 2; ++round) {
      set_timeout(dup(channel.in), SO_RCVTIMEO, 0);
      put_soon(channel.out);
      take(channel.in);
      set_timeout(dup(channel.in), SO_RCVTIMEO, kSocketTimeoutMs);
      check_lasts_briefly([&] { CHECK_FAILS(recv(channel.in, plenty, 1, 0), EAGAIN); });
    }
  }
}

THREAD_CASE(send_timeout_gives_a_partial_count_then_an_error) {
  const Channel channel = make_unix_pair();
  set_timeout(channel.out, SO_SNDTIMEO, kSocketTimeoutMs);
  long sent = 0;
  check_lasts_briefly([&] { sent = send(channel.out, plenty, sizeof plenty, 0); });
  check_lasts_briefly([&] { CHECK_FAILS(write(channel.out, plenty, 1), EAGAIN); });
  close(channel.out);
  CHECK(sent > 0 && drain(channel.in) == sent);
}

THREAD_CASE(shutdown_wakes_readers_and_acceptors) {
  for (const Channel channel : {make_unix_pair(), make_tcp_pair()}) {
    soon([=] { shutdown(channel.in, SHUT_RD); });
    CHECK_EQUAL(read(channel.in, plenty, 1), 0);
  }
  for (const int family : {AF_INET, AF_UNIX}) {
    const Endpoint listener = make_listener(family);
    soon([=] { shutdown(listener.fd, SHUT_RDWR); });
    CHECK_FAILS(accept(listener.fd, nullptr, nullptr), EINVAL);
  }
}

THREAD_CASE(errors_wake_a_reader) {
  const Channel stream = make_tcp_pair();
  const linger abruptly{1, 0};
  setsockopt(stream.out, SOL_SOCKET, SO_LINGER, &abruptly, sizeof abruptly);
  soon([&] { close(stream.out); });
  CHECK_FAILS(read(stream.in, plenty, 1), ECONNRESET);

  const Channel datagrams = make_udp_pair();
  const Endpoint stranger(AF_INET, SOCK_DGRAM);
  CHECK_EQUAL(connect(datagrams.in, stranger.name(), stranger.size), 0);  // now it refuses the rest
  put_soon(datagrams.out);
  CHECK_FAILS(read(datagrams.out, plenty, 1), ECONNREFUSED);
}

CASE(one_socket_is_read_and_written_at_once) {
  for (const Channel channel : {make_unix_pair(), make_tcp_pair()}) {
    Threads(4, [&](int index) {
      constexpr long kSize = 8 << 20;
      const int fd = index % 2 == 0 ? channel.in : channel.out;
      char* buffer = plenty + index * kSize;
      CHECK_EQUAL(index < 2 ? send(fd, buffer, kSize, 0) : recv(fd, buffer, kSize, MSG_WAITALL),
                  kSize);
    }).join();
  }
}

THREAD_CASE(receive_of_everything_stops_at_urgent_data) {
  for (const int flags : {0, O_NONBLOCK}) {
    const Channel channel = make_tcp_pair();
    CHECK_EQUAL(fcntl(channel.in, F_SETFL, flags), 0);
    CHECK_EQUAL(send(channel.out, "abc!", 4, MSG_OOB), 4);
    CHECK_EQUAL(write(channel.out, "def", 3), 3);
    pollfd urgent{channel.in, POLLPRI, 0};
    CHECK_EQUAL(poll(&urgent, 1, -1), 1);
    CHECK_EQUAL(recv(channel.in, plenty, 6, MSG_WAITALL), 3);
    CHECK(recv(channel.in, plenty, 1, MSG_OOB) == 1 && plenty[0] == '!');
  }
}

THREAD_CASE(low_water_mark_and_whole_peek_wait_for_enough) {
  const Channel channel = make_tcp_pair();
  start([=] {
    for (int i = 0; i < 3; ++i) join(put_soon(channel.out));
  });
  CHECK_EQUAL(recv(channel.in, plenty, 3, MSG_PEEK | MSG_WAITALL), 3);
  CHECK_EQUAL(read(channel.in, plenty, 9), 3);
  const int mark = 3;
  setsockopt(channel.in, SOL_SOCKET, SO_RCVLOWAT, &mark, sizeof mark);
  put(channel.out);
  soon([=] { CHECK_EQUAL(write(channel.out, "xxx", 3), 3); });
  CHECK_EQUAL(read(channel.in, plenty, 9), 4);
}

THREAD_CASE(datagrams_keep_their_boundaries) {
  for (const Channel channel :
       {make_udp_pair(), make_unix_pair(SOCK_DGRAM), make_unix_pair(SOCK_SEQPACKET)}) {
    const pthread_t sender = soon([&] {
      for (const int size : {3, 0, 5, 7}) CHECK_EQUAL(write(channel.out, plenty, size), size);
    });
    CHECK_EQUAL(recv(channel.in, plenty, 100, MSG_WAITALL), 3);
    CHECK_EQUAL(read(channel.in, plenty, 100), 0);
    CHECK_EQUAL(recv(channel.in, plenty, 2, MSG_TRUNC), 5);
    Message message(2);
    CHECK(recvmsg(channel.in, &message, 0) == 2 && message.msg_flags == MSG_TRUNC);
    join(sender);
  }
}

THREAD_CASE(datagram_sender_waits_for_a_full_receiver) {
  const Endpoint receiver(AF_UNIX, SOCK_DGRAM);
  const Endpoint sender(AF_UNIX, SOCK_DGRAM);
  start([=] {
    for (int i = 0; i < 1000; ++i)
      CHECK_EQUAL(sendto(sender.fd, &i, 4, 0, receiver.name(), receiver.size), 4);
  });
  settle();
  for (int i = 0; i < 1000; ++i) {
    int number = -1;
    sockaddr_storage from{};
    socklen_t size = sizeof from;
    CHECK_EQUAL(recvfrom(receiver.fd, &number, 4, 0, reinterpret_cast<sockaddr*>(&from), &size), 4);
    CHECK(number == i && size == sender.size && memcmp(&from, sender.name(), size) == 0);
  }
}

THREAD_CASE(message_batches_wait_for_all_or_for_one) {
  const Channel channel = make_unix_pair(SOCK_DGRAM);
  static iovec part{plenty, 4};
  static mmsghdr outgoing[1000];
  static mmsghdr incoming[1000];
  for (int i = 0; i < 1000; ++i) {
    outgoing[i].msg_hdr.msg_iov = incoming[i].msg_hdr.msg_iov = &part;
    outgoing[i].msg_hdr.msg_iovlen = incoming[i].msg_hdr.msg_iovlen = 1;
  }
  put_soon(channel.out);
  CHECK_EQUAL(recvmmsg(channel.in, incoming, 9, MSG_WAITFORONE, nullptr), 1);
  const pthread_t sender =
      soon([&] { CHECK_EQUAL(sendmmsg(channel.out, outgoing, 1000, 0), 1000); });
  CHECK_EQUAL(recvmmsg(channel.in, incoming, 1000, 0, nullptr), 1000);
  join(sender);
  CHECK(incoming[999].msg_len == 4 && outgoing[999].msg_len == 4);
}

THREAD_CASE(passed_descriptor_arrives_once_and_can_be_waited_on) {
  const Channel channel = make_unix_pair();
  const Channel passed = make_pipe();
  soon([&] {
    send_descriptor(channel.out, passed.in, 2 << 20);  // takes several goes
    close(channel.out);
  });
  int received = -1;
  for (long count = 1; count > 0;) {
    Message message(65536);
    count = recvmsg(channel.in, &message, 0);
    if (message.msg_controllen == 0) continue;
    CHECK_THAT(received == -1, "the descriptor was sent twice");
    received = message.descriptor();
  }
  put_soon(passed.out);
  CHECK_EQUAL(take(received), 'x');
}

THREAD_CASE(read_cut_short_by_a_descriptor_leaves_the_rest) {
  const Channel channel = make_unix_pair();
  soon([=] {
    for (int i = 0; i < 3; ++i) send_descriptor(channel.out, 0, 2);
  });
  for (const int flags : {0, 0, static_cast<int>(MSG_WAITALL)}) {
    Message message(100);
    CHECK(recvmsg(channel.in, &message, flags) == 2 && message.descriptor() > 2);
  }
}
