// One thread opens, duplicates, closes, reads, writes and waits for a dozen descriptor numbers of
// every kind, open or not. A call that would block for ever is left out; one that times out is not.
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <algorithm>
#include <climits>
#include <span>

#include "tests/stress/properties/transcript.h"
#include "tests/stress/support/calls.h"
#include "tests/stress/support/channels.h"
#include "tests/stress/support/stream.h"

namespace {

constexpr int kSteps = 1500;
constexpr int kEpoll = 3;
constexpr int kFirst = 4;
constexpr int kLast = 15;

int any_number(Random& random) { return random.between(kFirst, kLast); }
bool is_open(int fd) { return fcntl(fd, F_GETFD) >= 0; }

bool is_a(int fd, std::string_view kind) {
  char name[64] = {};
  const std::string link = "/proc/self/fd/" + std::to_string(fd);
  return readlink(link.c_str(), name, sizeof name - 1) > 0 &&
         std::string_view(name).starts_with(kind);
}
bool is_socket(int fd) { return is_a(fd, "socket:"); }
bool is_eventfd(int fd) { return is_a(fd, "anon_inode:[eventfd]"); }

// Whether a transfer ends without anyone's help even if it is not ready, or cannot begin at all.
bool gives_up(int fd, bool reading, int flags) {
  const int status = fcntl(fd, F_GETFL);
  timeval timeout{};
  socklen_t size = sizeof timeout;
  getsockopt(fd, SOL_SOCKET, reading ? SO_RCVTIMEO : SO_SNDTIMEO, &timeout, &size);
  return status < 0 || (status & O_NONBLOCK) || (flags & MSG_DONTWAIT) || timeout.tv_usec != 0 ||
         (status & O_ACCMODE) == (reading ? O_WRONLY : O_RDONLY);
}

bool is_ready(int fd, short events) {
  pollfd entry{fd, events, 0};
  return poll(&entry, 1, 0) == 1 && (entry.revents & events);
}

void open_something(int, Random& random) {
  const int choice = random.below(7);
  if (choice == 0) {
    const int flags = random.one_of<int>({0, EFD_SEMAPHORE, EFD_NONBLOCK});
    record("eventfd", told(eventfd(random.below(3), flags)));
  } else if (choice == 1) {
    record("file", told(random.one_in(2) ? memfd_create("file", 0)
                                         : open(P_tmpdir, O_TMPFILE | O_RDWR, 0600)));
  } else {
    const Kind kind = random.one_of(
        {Kind::pipe, Kind::pipe, Kind::unix_stream, Kind::unix_datagram, Kind::unix_packet});
    const Channel channel = open_channel(kind);
    record("channel", static_cast<int>(kind), channel.in, channel.out);
  }
}

void close_or_copy(int fd, Random& random) {
  const int other = any_number(random);
  switch (random.below(6)) {
    case 0: record("dup2", fd, other, told(dup2(fd, other))); break;
    case 1: record("dup3", fd, other, told(dup3(fd, other, O_CLOEXEC))); break;
    case 2: record("F_DUPFD", fd, other, told(fcntl(fd, F_DUPFD, other))); break;
    case 3: record("close_range", fd, told(close_range(fd, fd + 1, 0))); break;
    default: record("close", fd, told(close(fd)));
  }
}

void configure(int fd, Random& random) {
  int on = random.below(2);
  const timeval timeout{0, on * 1000L};
  const int option = random.one_of({SO_RCVTIMEO, SO_SNDTIMEO});
  switch (random.below(8)) {
    case 0: record("F_SETFL", fd, on, told(fcntl(fd, F_SETFL, on ? O_NONBLOCK : 0))); break;
    case 1: record("FIONBIO", fd, on, told(ioctl(fd, FIONBIO, &on))); break;
    case 2: record("shutdown", fd, on, told(shutdown(fd, on ? SHUT_WR : SHUT_RD))); break;
    case 3: record("lseek", fd, told(lseek(fd, 0, SEEK_SET))); break;
    default:
      record("timeout", fd, option, on,
             told(setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof timeout)));
  }
  record("flags", fd, told(fcntl(fd, F_GETFL)), told(fcntl(fd, F_GETFD)));
}

void read_some(int fd, Random& random) {
  static char data[kLargestPiece];
  const Transfer& transfer = pick_read(random, is_socket(fd) || random.one_in(8));
  const int size = random.one_of({0, 8, random.size(kLargestPiece), random.size(kLargestPiece)});
  const int flags =
      transfer.sockets_only ? random.one_of<int>({0, 0, MSG_DONTWAIT, MSG_PEEK, MSG_WAITALL}) : 0;
  if (!gives_up(fd, true, flags) && (flags == MSG_WAITALL || !is_ready(fd, POLLIN))) return;
  const ssize_t count = transfer.call(fd, data, size, flags);
  const std::string result = told(count);
  const std::string_view bytes(data, std::max<ssize_t>(count, 0));
  record(transfer.name, fd, size, flags, result, std::hash<std::string_view>()(bytes));
}

void write_some(int fd, Random& random) {
  const Transfer& transfer = pick_write(random, is_socket(fd) || random.one_in(8));
  const int flags = transfer.sockets_only ? random.one_of<int>({0, MSG_DONTWAIT, MSG_NOSIGNAL}) : 0;
  const bool may_fill = gives_up(fd, false, flags);
  if (!may_fill && !is_ready(fd, POLLOUT)) return;
  // Whatever is ready has room for a page. An eventfd gets a count too small to overflow it.
  const int largest = is_eventfd(fd) ? 8 : may_fill ? kLargestPiece : PIPE_BUF;
  const int size = random.one_of({0, 8, random.size(largest), random.size(largest)});
  uint64_t count = random.between(1, 3);
  char* data = size == 8 ? reinterpret_cast<char*>(&count) : stream_at(random.next());
  record(transfer.name, fd, size, flags, told(transfer.call(fd, data, size, flags)));
}

void wait_briefly(int fd, Random& random) {
  if (!is_open(fd)) return;  // the number could become that of the wait's own epoll
  const Wait& wait = pick_wait(random);
  const short events = random.one_of({POLLIN, POLLOUT});
  record(wait.name, fd, events, told(wait.call(fd, events, random.one_in(4))));
}

void wait_for_all(int fd, Random& random) {
  pollfd entries[kLast - kFirst + 1];
  for (int number = kFirst; pollfd& entry : entries) {
    entry = {random.one_in(3) ? number : -1,
             random.one_of<short>({0, POLLIN, POLLIN | POLLRDHUP, POLLIN | POLLOUT}), -1};
    ++number;
  }
  std::string seen = told(poll(entries, std::size(entries), random.one_in(4)));
  for (const pollfd& entry : entries) seen += ' ' + std::to_string(entry.revents);
  record("poll all", seen);

  const int other = any_number(random);
  fd_set readable = fd_set_of(fd);
  fd_set writable = fd_set_of(other);
  timeval time{0, random.below(500)};
  const std::string result = told(select(kLast + 1, &readable, &writable, nullptr, &time));
  record("select two", fd, other, result, FD_ISSET(fd, &readable), FD_ISSET(other, &writable));
}

// This epoll lasts, so registrations outlive their numbers wherever a duplicate is open.
void use_epoll(int fd, Random& random) {
  const int operation = random.one_of({EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLL_CTL_DEL});
  epoll_event event{random.one_of<uint32_t>({EPOLLIN, EPOLLIN | EPOLLOUT}) |
                        random.one_of<uint32_t>({0, EPOLLET, EPOLLONESHOT}),
                    {.fd = fd}};
  record("epoll_ctl", fd, operation, +event.events, told(epoll_ctl(kEpoll, operation, fd, &event)));
  epoll_event events[64];
  const int count = epoll_wait(kEpoll, events, std::size(events), random.one_in(4));
  std::vector<std::string> seen;
  for (const epoll_event& ready : std::span(events, std::max(count, 0))) {
    seen.push_back(std::to_string(ready.data.fd) + ':' + std::to_string(ready.events));
  }
  std::ranges::sort(seen);
  std::string all = told(count);
  for (const std::string& one : seen) all += ' ' + one;
  record("epoll_wait all", all);
}

}  // namespace

THREAD_CASE(descriptors) {
  Random random = begin_transcript();
  CHECK_EQUAL(epoll_create1(0), kEpoll);
  for (int step = 0; step < kSteps; ++step) {
    const int fd = any_number(random);
    const auto act = !is_open(fd) && !random.one_in(4)
                         ? open_something
                         : random.one_of({close_or_copy, configure, configure, read_some, read_some,
                                          read_some, write_some, write_some, write_some,
                                          wait_briefly, wait_for_all, use_epoll});
    act(fd, random);
    close(kLast + 1);  // a new number may fall just past the dozen
  }
}
