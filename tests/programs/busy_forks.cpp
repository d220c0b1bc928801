// fork may come while other threads are in the middle of any call. The child has none of them, and
// can start threads and make the same calls.
#include <sys/prctl.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/locks.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

void set_user() { CHECK_EQUAL(seteuid(geteuid()), 0); }

void start_a_thread() {
  join(start([] { sched_yield(); }));
}

void start_a_thread_with_kernel_state() {
  join(start([] { CHECK_EQUAL(prctl(PR_SET_KEEPCAPS, 1), 0); }));
}

void wait_on_a_socket() {
  const Channel channel = make_unix_pair();
  const pthread_t writer = start([=] { put(channel.out); });
  take(channel.in);
  join(writer);
  CHECK(close(channel.in) == 0 && close(channel.out) == 0);
}

void wait_in_epoll() {
  const Channel channel = make_pipe();
  const int epoll = watch(channel.in);
  epoll_event event;
  CHECK(epoll_wait(epoll, &event, 1, 1) == 0 || errno == EINTR);
  for (const int fd : {epoll, channel.in, channel.out}) CHECK_EQUAL(close(fd), 0);
}

void take_turns() {
  Turns turns;
  Threads(2, [&](int index) {
    for (int round = 0; round < 10; ++round) turns.take(index, 2);
  }).join();
}

void handle_a_signal() {
  handle(SIGUSR1, note, SA_RESTART);
  CHECK_EQUAL(raise(SIGUSR1), 0);
}

void make_a_timer() {
  timer_t timer = nullptr;
  CHECK(timer_create(CLOCK_MONOTONIC, nullptr, &timer) == 0 && timer_delete(timer) == 0);
}

void map_shared_memory() {
  CHECK_EQUAL(munmap(map_pages(4096, PROT_READ | PROT_WRITE, MAP_SHARED), 4096), 0);
}

void read_own_status() {
  CHECK_EQUAL(number_after(text_of("/proc/thread-self/status"), "\nPid:", 10), gettid());
}

void fail_to_exec() { CHECK_FAILS(execl("/no/such/file", "file", nullptr), ENOENT); }

using Chore = void (*)();

// Runs `body` while each chore is done again and again on a thread of its own, and at least once.
template <class Body>
void while_busy(std::initializer_list<Chore> chores, const Body& body) {
  std::atomic<bool> over{};
  std::atomic<size_t> under_way{};
  const Threads threads(static_cast<int>(chores.size()), [&](int index) {
    const Chore chore = chores.begin()[index];
    chore();
    for (++under_way; !over; usleep(50)) chore();
  });
  WAIT_UNTIL(under_way == chores.size());
  body();
  over = true;
  threads.join();
}

template <int Generations>
void live_for(std::initializer_list<Chore> chores) {
  while_busy(chores, [&] {
    if constexpr (Generations > 1) {
      for (int child = 0; child < 3; ++child) {
        CHECK_EQUAL(status_of(in_child([&] { live_for<Generations - 1>(chores); })), 0);
      }
    }
  });
}

void check_fork_during_seteuid() {
  while_busy({set_user}, [] {
    for (int round = 0; round < 50; ++round) CHECK_EQUAL(status_after(&set_user), 0);
  });
}

void check_generations() {
  live_for<4>({set_user, start_a_thread, start_a_thread_with_kernel_state, wait_on_a_socket,
               wait_in_epoll, take_turns, handle_a_signal, make_a_timer, map_shared_memory,
               read_own_status, fail_to_exec});
}

}  // namespace

CASE(main_forks_during_seteuid, IN_CHILDREN_TOO) { check_fork_during_seteuid(); }
THREAD_CASE(thread_forks_during_seteuid, IN_CHILDREN_TOO) { check_fork_during_seteuid(); }

CASE(generations_from_main, BOUND("prctl"), IN_CHILDREN_TOO) { check_generations(); }
THREAD_CASE(generations_from_a_thread, BOUND("prctl"), IN_CHILDREN_TOO) { check_generations(); }
