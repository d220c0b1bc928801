// poll, select and the program's own epoll.
#include <sys/eventfd.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/processes.h"

namespace {

// Each waits until `fd` is readable, for `ms` at most if that is not negative, and returns the
// count.
using Poller = int(int fd, int ms);

int with_poll(int fd, int ms) {
  pollfd readable{fd, POLLIN, 0};
  return poll(&readable, 1, ms);
}

int with_select(int fd, int ms) {
  fd_set set = fd_set_of(fd);
  timeval timeout{0, ms * 1000};
  const int count =
      syscall(SYS_select, fd + 1, &set, nullptr, nullptr, ms < 0 ? nullptr : &timeout);
  CHECK_EQUAL(FD_ISSET(fd, &set), count);
  CHECK(count == 1 || timeout.tv_usec == 0);
  return count;
}

int events_on(int epoll, int ms) {
  epoll_event events[4];
  return epoll_wait(epoll, events, 4, ms);
}

int with_epoll(int fd, int ms) { return events_on(watch(fd), ms); }

constexpr Poller* kPollers[] = {with_poll, with_select, with_epoll};

short events_of(int fd, short wanted) {
  pollfd entry{fd, wanted, 0};
  CHECK_EQUAL(poll(&entry, 1, -1), 1);
  return entry.revents;
}

}  // namespace

THREAD_CASE(time_out_then_wake_and_stay_ready) {
  for (Poller* poller : kPollers) {
    for (const Channel channel : {make_pipe(), make_tcp_pair()}) {
      CHECK_EQUAL(poller(channel.in, 0), 0);
      check_lasts_briefly([&] { CHECK_EQUAL(poller(channel.in, kBriefMs), 0); });
      put_soon(channel.out);
      for (int i = 0; i < 2; ++i) CHECK_EQUAL(poller(channel.in, -1), 1);
    }
  }
}

// After a look that finds nothing, weft leaves out the next.
THREAD_CASE(input_after_an_empty_look_is_found) {
  for (Poller* poller : {with_poll, with_select}) {
    for (const Channel channel : {make_unix_pair(), make_unix_pair(SOCK_DGRAM), make_tcp_pair()}) {
      for (int round = 0; round < 3; ++round) {
        CHECK_FAILS(recv(channel.in, plenty, 2, MSG_DONTWAIT), EAGAIN);
        if (round == 2) CHECK_EQUAL(poller(channel.in, 1), 0);
        for (int i = 0; i < 2; ++i) put(channel.out);
        for (int i = 0; i < 2; ++i) {
          CHECK_EQUAL(poller(channel.in, -1), 1);
          CHECK_EQUAL(recv(channel.in, plenty, 1, MSG_DONTWAIT), 1);
        }
      }
    }
  }
}

THREAD_CASE(epoll_finds_input_after_an_empty_look) {
  const Channel channel = make_pipe();
  const int epoll = epoll_create1(0);
  put(channel.out);
  CHECK_EQUAL(events_on(epoll, 1), 0);
  watch(channel.in, EPOLLIN, epoll);
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 2; ++i) CHECK_EQUAL(events_on(epoll, -1), 1);
    take(channel.in);
    CHECK_EQUAL(events_on(epoll, 0), 0);
    CHECK_FAILS(syscall(SYS_epoll_wait, epoll, plenty, 0, -1), EINVAL);
    put(channel.out);
  }
}

THREAD_CASE(read_that_stops_at_an_urgent_mark_leaves_input) {
  const Channel channel = make_tcp_pair();
  CHECK_EQUAL(with_poll(channel.in, 1), 0);
  CHECK_EQUAL(send(channel.out, "abc!", 4, MSG_OOB), 4);
  CHECK_EQUAL(write(channel.out, "def", 3), 3);
  CHECK_EQUAL(events_of(channel.in, POLLPRI), POLLPRI);
  CHECK_EQUAL(recv(channel.in, plenty, 1, MSG_OOB), 1);
  settle();
  for (int i = 0; i < 2; ++i) {
    CHECK_EQUAL(with_poll(channel.in, -1), 1);
    CHECK_EQUAL(read(channel.in, plenty, 100), 3);
  }
}

// A reader that its own process always wakes must still notice another writer.
CASE(eventfd_loses_no_count) {
  constexpr int kRounds = 300;
  for (const int flags : {0, static_cast<int>(EFD_SEMAPHORE)}) {
    const int requests = eventfd(0, flags);
    const int answers = eventfd(0, 0);
    const auto count_in = [](int round) { return round % 100 == 99 ? 3U : 1U; };
    const pthread_t server = start([=] {
      for (int round = 0; round <= kRounds; ++round) {
        eventfd_t total = 0;
        for (eventfd_t value = 0; total < count_in(round); total += value)
          CHECK_EQUAL(eventfd_read(requests, &value), 0);
        eventfd_write(answers, total);
      }
    });
    for (int round = 0; round <= kRounds; ++round) {
      const auto ask = [&] { CHECK_EQUAL(eventfd_write(requests, count_in(round)), 0); };
      round < kRounds ? ask() : CHECK_EQUAL(status_of(in_child(ask)), 0);
      eventfd_t total = 0;
      CHECK(eventfd_read(answers, &total) == 0 && total == count_in(round));
    }
    join(server);
  }
}

CASE(every_waiter_on_one_descriptor_wakes) {
  const int counter = eventfd(0, 0);
  const Threads threads(30, [&](int index) { CHECK_EQUAL(kPollers[index % 3](counter, -1), 1); });
  settle();
  eventfd_write(counter, 1);
  threads.join();
}

THREAD_CASE(epoll_descriptor_can_itself_be_polled) {
  for (Poller* poller : kPollers) {
    const Channel channel = make_pipe();
    put_soon(channel.out);
    CHECK_EQUAL(poller(watch(channel.in), -1), 1);
  }
}

THREAD_CASE(poll_picks_out_the_ready_among_many) {
  pollfd entries[302];
  Channel last{};
  for (int i = 0; i < 300; ++i) entries[i] = {(last = make_pipe()).in, POLLIN, POLLERR};
  entries[300] = {-1, POLLIN, POLLERR};
  entries[301] = entries[299];
  put_soon(last.out);
  CHECK_EQUAL(poll(entries, 302, -1), 2);
  for (const pollfd& entry : entries) CHECK_EQUAL(entry.revents, entry.fd == last.in ? POLLIN : 0);
}

THREAD_CASE(poll_reports_every_kind_of_event) {
  const Channel hung_up = make_pipe();
  soon([&] { close(hung_up.out); });
  CHECK_EQUAL(events_of(hung_up.in, 0), POLLHUP);
  const Channel broken = make_pipe();
  soon([&] { close(broken.in); });
  CHECK_EQUAL(events_of(broken.out, 0), POLLERR);
  const Channel full = make_pipe();
  fill(full.out);
  soon([&] { CHECK(read(full.in, plenty, sizeof plenty) > 0); });
  CHECK_EQUAL(events_of(full.out, POLLWRNORM), POLLWRNORM);
  const Channel stream = make_tcp_pair();
  put(stream.out);
  soon([&] { send(stream.out, "!", 1, MSG_OOB); });
  CHECK_EQUAL(events_of(stream.in, POLLPRI), POLLPRI);
  soon([&] { shutdown(stream.out, SHUT_WR); });
  CHECK_EQUAL(events_of(stream.in, POLLRDHUP), POLLRDHUP);
  CHECK_EQUAL(events_of(900, POLLIN), POLLNVAL);
  CHECK_EQUAL(events_of(open("/proc/self/exe", O_RDONLY), POLLIN), POLLIN);
}

THREAD_CASE(select_fills_in_each_of_its_sets) {
  const Channel channel = make_tcp_pair();
  const Channel idle = make_pipe();
  fill(idle.out);
  fd_set readable = fd_set_of(channel.out);
  fd_set writable = fd_set_of(idle.out);
  fd_set exceptional = fd_set_of(channel.in);
  soon([&] { send(channel.out, "!", 1, MSG_OOB); });
  timeval timeout{1000, 0};
  CHECK_EQUAL(select(FD_SETSIZE, &readable, &writable, &exceptional, &timeout), 1);
  CHECK(!FD_ISSET(channel.out, &readable) && !FD_ISSET(idle.out, &writable));
  CHECK(FD_ISSET(channel.in, &exceptional) && timeout.tv_sec / 100 == 9);
}

THREAD_CASE(bad_arguments_are_refused) {
  const Channel channel = make_pipe();
  const int epoll = watch(channel.in);
  close(channel.out);
  fd_set closed = fd_set_of(channel.out);
  const timespec malformed{0, -1};
  epoll_event event;
  CHECK_FAILS(select(channel.out + 1, &closed, nullptr, nullptr, nullptr), EBADF);
  CHECK_FAILS(select(-1, nullptr, nullptr, nullptr, nullptr), EINVAL);
  CHECK_FAILS(ppoll(nullptr, 0, &malformed, nullptr), EINVAL);
  CHECK_FAILS(syscall(SYS_poll, plenty, INT32_MAX, -1), EINVAL);
  CHECK_FAILS(syscall(SYS_epoll_wait, epoll, &event, 0, -1), EINVAL);
  CHECK_FAILS(epoll_wait(channel.in, &event, 1, -1), EINVAL);
  CHECK_FAILS(epoll_wait(channel.out, &event, 1, -1), EBADF);
}

THREAD_CASE(edge_and_one_shot_events_come_once) {
  for (const uint32_t mode : {EPOLLET, EPOLLONESHOT}) {
    const Channel channel = make_unix_pair();
    const int epoll = watch(channel.in, EPOLLIN | mode);
    put_soon(channel.out);
    CHECK_EQUAL(events_on(epoll, -1), 1);
    check_lasts_briefly([&] {
      epoll_event event;
      CHECK_EQUAL(epoll_pwait2(epoll, &event, 1, &kBrief, nullptr), 0);
    });
    soon([=] {
      epoll_event again{EPOLLIN | mode, {}};
      epoll_ctl(epoll, EPOLL_CTL_MOD, channel.in, &again);
    });
    CHECK_EQUAL(events_on(epoll, -1), 1);
  }
}

CASE(threads_share_the_events_of_one_epoll) {
  const int epoll = epoll_create1(0);
  const Threads threads(20, [&](int) {
    epoll_event event;
    CHECK_EQUAL(epoll_wait(epoll, &event, 1, -1), 1);
    CHECK_EQUAL(close(event.data.fd), 0);
  });
  settle();
  int counters[20];
  for (int& counter : counters) counter = eventfd(1, 0);
  for (const int counter : counters) watch(counter, EPOLLIN | EPOLLONESHOT, epoll);
  threads.join();
  CHECK_EQUAL(events_on(epoll, 0), 0);
}

// Old programs pass the limit on descriptors, with a set of the usual size.
THREAD_CASE(select_reads_no_further_than_the_table_of_descriptors) {
  const Channel channel = make_pipe();
  struct {
    fd_set set;
    fd_set neighbour;
  } memory{fd_set_of(channel.in), {}};
  memset(&memory.neighbour, 0xff, sizeof memory.neighbour);
  put_soon(channel.out);
  CHECK_EQUAL(select(2 * FD_SETSIZE, &memory.set, nullptr, nullptr, nullptr), 1);
  CHECK_EQUAL(memory.neighbour.fds_bits[0], -1);
}

CASE(select_survives_a_close_during_its_wait) {
  const Channel wanted = make_pipe();
  const Channel closed = make_pipe();
  const Sleeper sleeper = start_sleeper([&] {
    fd_set set = fd_set_of(wanted.in);
    FD_SET(closed.in, &set);
    CHECK(select(closed.in + 1, &set, nullptr, nullptr, nullptr) >= 1 && FD_ISSET(wanted.in, &set));
  });
  close(closed.in);
  put(wanted.out);
  join(sleeper.thread);
}

CASE(poll_works_on_a_copy_of_the_array) {
  const Channel channel = make_pipe();
  pollfd entry{channel.in, POLLIN, 0};
  const Sleeper sleeper = start_sleeper([&] { CHECK_EQUAL(poll(&entry, 1, -1), 1); });
  entry.fd = -1;
  put(channel.out);
  join(sleeper.thread);
  CHECK(entry.fd == -1 && entry.revents == POLLIN);
}
