// What a handled signal does to a blocked call: EINTR, a restart or a partial count.
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/file.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/futex.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

char byte;
constexpr timespec kLong{1000, 0};

#define CHECK_INTERRUPTED(call) run_under_signals(SIGUSR1, [&] { CHECK_FAILS(call, EINTR); })

// The call fails without SA_RESTART. With it, the call goes on until `release` lets it succeed.
template <class Call, class Release>
void check_restartable(const Call& call, const Release& release) {
  handle(SIGUSR1, note);
  CHECK_INTERRUPTED(call());
  handle(SIGUSR1, note, SA_RESTART);
  const pthread_t thread = start([&] { CHECK(call() >= 0); });
  signal_times(thread, SIGUSR1, 3);
  release();
  join(thread);
}

// Calls `visit` with each call that waits for ever under the mask that it is given.
template <class Visit>
void for_each_masked_wait(const Visit& visit) {
  visit([](const sigset_t* mask) { return sigsuspend(mask); });
  visit([](const sigset_t* mask) { return ppoll(nullptr, 0, nullptr, mask); });
  visit([](const sigset_t* mask) { return pselect(0, nullptr, nullptr, nullptr, nullptr, mask); });
  visit([](const sigset_t* mask) {
    epoll_event event;
    return epoll_pwait(epoll_create1(0), &event, 1, -1, mask);
  });
}

}  // namespace

CASE(reads_restart_if_asked) {
  for (const Channel channel : {make_pipe(), make_unix_pair(), make_tcp_pair()}) {
    check_restartable([&] { return read(channel.in, &byte, 1); }, [&] { put(channel.out); });
  }
  const int counter = eventfd(0, 0);
  eventfd_t value = 0;
  check_restartable([&] { return eventfd_read(counter, &value); },
                    [&] { eventfd_write(counter, 1); });
}

CASE(writes_restart_if_asked) {
  for (const Channel channel : {make_pipe(), make_unix_pair()}) {
    const long held = fill(channel.out);
    check_restartable([&] { return write(channel.out, "x", 1); },
                      [&] { CHECK(read(channel.in, plenty, held) > 0); });
  }
}

CASE(accept_restarts_if_asked) {
  const Endpoint listener = make_listener();
  check_restartable([&] { return accept(listener.fd, nullptr, nullptr); },
                    [&] { listener.new_client(); });
}

CASE(untimed_futex_waits_restart_if_asked) {
  Word word{};
  check_restartable([&] { return futex(&word, FUTEX_WAIT_PRIVATE); },
                    [&] { WAIT_UNTIL(wake(word) == 1); });
  for (const int shared : {0, 1}) {
    sem_t semaphore;
    sem_init(&semaphore, shared, 0);
    check_restartable([&] { return sem_wait(&semaphore); }, [&] { sem_post(&semaphore); });
  }
}

CASE(calls_that_block_in_the_kernel_restart_if_asked) {
  const pid_t child = in_child([] { pause(); });
  check_restartable([&] { return waitpid(child, nullptr, 0); }, [&] { kill(child, SIGKILL); });

  const int holder = open("lock", O_CREAT | O_RDWR, 0600);
  const int waiter = open("lock", O_RDWR);
  unlink("lock");
  CHECK_EQUAL(flock(holder, LOCK_EX), 0);
  check_restartable([&] { return flock(waiter, LOCK_EX); }, [&] { close(holder); });
}

CASE(some_calls_never_restart) {
  handle(SIGUSR1, note, SA_RESTART);
  const Channel channel = make_unix_pair();
  pollfd readable{channel.in, POLLIN, 0};
  fd_set set = fd_set_of(channel.in);
  epoll_event event;
  Word word{};
  const sigset_t other = set_of({SIGUSR2});
  CHECK_INTERRUPTED(pause());
  CHECK_INTERRUPTED(nanosleep(&kLong, nullptr));
  CHECK_INTERRUPTED(poll(&readable, 1, -1));
  CHECK_INTERRUPTED(select(channel.in + 1, &set, nullptr, nullptr, nullptr));
  CHECK(FD_ISSET(channel.in, &set));
  CHECK_INTERRUPTED(epoll_wait(watch(channel.in), &event, 1, -1));
  CHECK_INTERRUPTED(sigwaitinfo(&other, nullptr));
  CHECK_INTERRUPTED(futex(&word, FUTEX_WAIT_PRIVATE, 0, &kLong));
  set_timeout(channel.in, SO_RCVTIMEO, kForeverMs);
  CHECK_INTERRUPTED(read(channel.in, &byte, 1));
}

CASE(interrupted_waits_report_the_time_left) {
  handle(SIGUSR1, note);
  run_under_signals(SIGUSR1, [] {
    timespec left{};
    CHECK_FAILS(nanosleep(&kLong, &left), EINTR);
    CHECK(left.tv_sec > 900 && left.tv_sec <= 1000);
    timeval timeout{1000, 0};
    CHECK_FAILS(select(0, nullptr, nullptr, nullptr, &timeout), EINTR);
    CHECK_EQUAL(timeout.tv_sec / 100, 9);
    const timespec deadline = after_ms(CLOCK_MONOTONIC, kForeverMs);
    left = {-1, -1};
    CHECK_EQUAL(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, &left), EINTR);
    CHECK_EQUAL(left.tv_sec, -1);
  });
}

CASE(interrupted_transfers_return_what_they_moved) {
  handle(SIGUSR1, note, SA_RESTART);
  for (const Channel channel : {make_pipe(), make_unix_pair(), make_tcp_pair()}) {
    long written = 0;
    run_under_signals(SIGUSR1, [&] { written = write(channel.out, plenty, sizeof plenty); });
    CHECK(written > 0 && written < static_cast<long>(sizeof plenty));
    close(channel.out);
    CHECK_EQUAL(drain(channel.in), written);
  }
  const Channel channel = make_unix_pair();
  put(channel.out);
  run_under_signals(SIGUSR1, [&] { CHECK_EQUAL(recv(channel.in, plenty, 9, MSG_WAITALL), 1); });
}

CASE(ignored_and_blocked_signals_interrupt_nothing) {
  signal(SIGUSR1, SIG_IGN);
  block({SIGUSR2});
  for (const int number : {SIGUSR1, SIGUSR2, SIGWINCH, SIGURG}) {
    run_under_signals(number, [] {
      check_lasts_briefly([] { CHECK_EQUAL(nanosleep(&kBrief, nullptr), 0); });
      check_lasts_briefly([] { CHECK_EQUAL(poll(nullptr, 0, kBriefMs), 0); });
    });
  }
}

THREAD_CASE(signal_for_one_thread_interrupts_no_other) {
  handle(SIGUSR1, note);
  block({SIGUSR1});
  const Channel channel = make_pipe();
  const pid_t child = in_child([&] { take(channel.in); });
  const Threads bystanders(3, [&](int index) {
    pollfd readable{channel.in, POLLIN, 0};
    siginfo_t info;
    if (index == 0) CHECK_EQUAL(waitid(P_PID, child, &info, WEXITED), 0);
    if (index != 0) CHECK_EQUAL(poll(&readable, 1, -1), 1);
  });
  unblock({SIGUSR1});
  for (int i = 1; i <= 10; ++i) {
    CHECK_EQUAL(status_of(in_child([] { kill(getppid(), SIGUSR1); })), 0);
    WAIT_UNTIL(handled == i);
    CHECK_EQUAL(handled_by, gettid());
  }
  CHECK_EQUAL(write(channel.out, "xx", 2), 2);
  bystanders.join();
}

THREAD_CASE(masked_waits_swap_the_mask_atomically) {
  handle(SIGUSR1, [](int number, siginfo_t* info, void* context) {
    const sigset_t& to_restore = static_cast<ucontext_t*>(context)->uc_sigmask;
    CHECK(is_blocked(SIGUSR2) && !is_blocked(SIGHUP));
    CHECK(sigismember(&to_restore, SIGHUP) && !sigismember(&to_restore, SIGUSR2));
    note(number, info, context);
  });
  block({SIGUSR1, SIGHUP});
  for_each_masked_wait([](const auto& wait) {
    const sigset_t during = set_of({SIGUSR2, SIGSYS, SIGURG});
    handled = 0;
    raise(SIGUSR1);
    CHECK_FAILS(wait(&during), EINTR);
    soon([] { kill(getpid(), SIGUSR1); });
    CHECK_FAILS(wait(&during), EINTR);
    CHECK_EQUAL(handled, 2);
    CHECK(is_blocked(SIGUSR1) && is_blocked(SIGHUP) && !is_blocked(SIGUSR2) && !is_blocked(SIGSYS));
  });
}

THREAD_CASE(ready_descriptor_wins_over_a_pending_signal) {
  handle(SIGUSR1, note);
  block({SIGUSR1});
  raise(SIGUSR1);
  pollfd writable{make_pipe().out, POLLOUT, 0};
  const sigset_t none{};
  CHECK_EQUAL(ppoll(&writable, 1, nullptr, &none), 1);
  CHECK(handled == 0 && is_pending(SIGUSR1));
}

THREAD_CASE(sigtimedwait_times_out) {
  const sigset_t set = block({SIGUSR1});
  check_lasts_briefly([&] { CHECK_FAILS(sigtimedwait(&set, nullptr, &kBrief), EAGAIN); });
}
