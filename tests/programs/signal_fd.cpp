// A signalfd gives the signals of the process and of the thread that reads it.
#include <sys/signalfd.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

int open_for(Signals numbers, int flags = 0) {
  const sigset_t set = block(numbers);
  return signalfd(-1, &set, flags);
}

signalfd_siginfo next_from(int fd) {
  signalfd_siginfo info{};
  CHECK_EQUAL(read(fd, &info, sizeof info), sizeof info);
  return info;
}

// Runs `wait(fd)` once for a signal from each kind of sender.
template <class Wait>
void check_every_sender(int fd, const Wait& wait, int number = SIGUSR1) {
  const pthread_t self = pthread_self();
  for (const int sender : {0, 1, 2}) {
    const pthread_t thread = soon([=] {
      if (sender == 0) kill(getpid(), number);
      if (sender == 1) CHECK_EQUAL(status_of(in_child([=] { kill(getppid(), number); })), 0);
      if (sender == 2) pthread_kill(self, number);
    });
    wait();
    const signalfd_siginfo info = next_from(fd);
    CHECK_EQUAL(info.ssi_signo, number);
    CHECK_EQUAL(info.ssi_code, sender == 2 ? SI_TKILL : SI_USER);
    CHECK_EQUAL(static_cast<pid_t>(info.ssi_pid) == getpid(), sender != 1);
    CHECK(!is_pending(number));
    join(thread);
  }
}

}  // namespace

THREAD_CASE(read_waits_for_a_signal, BOUND("signalfd")) {
  check_every_sender(open_for({SIGUSR1}), [] {});
}

THREAD_CASE(poll_waits_for_a_signal, BOUND("signalfd")) {
  pollfd readable{open_for({SIGUSR1}, SFD_NONBLOCK), POLLIN, 0};
  check_every_sender(readable.fd, [&] { CHECK_EQUAL(poll(&readable, 1, -1), 1); });
}

THREAD_CASE(epoll_waits_for_a_signal, BOUND("signalfd")) {
  const int fd = open_for({SIGUSR1}, SFD_NONBLOCK);
  const int epoll = watch(fd);
  epoll_event event;
  check_every_sender(fd, [&] { CHECK_EQUAL(epoll_wait(epoll, &event, 1, -1), 1); });
}

CASE(opened_before_the_first_thread, BOUND("signalfd")) {
  const int fd = open_for({SIGUSR1});
  check_every_sender(fd, [] {});
}

THREAD_CASE(another_threads_signal_is_not_visible, BOUND("signalfd")) {
  const int fd = open_for({SIGUSR1}, SFD_NONBLOCK);
  raise(SIGUSR1);
  join(start([&] { CHECK_FAILS(read(fd, plenty, sizeof(signalfd_siginfo)), EAGAIN); }));
  CHECK_FAILS(read(fd, plenty, 8), EINVAL);
  CHECK_EQUAL(next_from(dup(fd)).ssi_signo, SIGUSR1);
}

THREAD_CASE(one_read_takes_many_in_order, BOUND("signalfd")) {
  const int fd = open_for({SIGRTMIN});
  for (int i = 2; i < 4; ++i) sigqueue(getpid(), SIGRTMIN, {.sival_int = i});
  for (int i = 0; i < 2; ++i) pthread_sigqueue(pthread_self(), SIGRTMIN, {.sival_int = i});
  signalfd_siginfo infos[8];
  CHECK_EQUAL(read(fd, infos, sizeof infos), 4 * sizeof infos[0]);
  for (int i = 0; i < 4; ++i) CHECK_EQUAL(infos[i].ssi_int, i);
}

THREAD_CASE(mask_can_be_changed) {
  const int fd = open_for({SIGUSR1});
  const sigset_t others = block({SIGURG});
  CHECK_EQUAL(signalfd(fd, &others, 0), fd);
  kill(getpid(), SIGUSR1);
  kill(getpid(), SIGURG);
  CHECK_EQUAL(next_from(fd).ssi_signo, SIGURG);
  CHECK(is_pending(SIGUSR1));
}

THREAD_CASE(sigwait_works_after_a_read) {
  const int fd = open_for({SIGUSR1});
  kill(getpid(), SIGUSR1);
  CHECK_EQUAL(next_from(fd).ssi_signo, SIGUSR1);
  soon([] { kill(getpid(), SIGUSR1); });
  const sigset_t set = set_of({SIGUSR1});
  CHECK_EQUAL(sigwaitinfo(&set, nullptr), SIGUSR1);
}

THREAD_CASE(read_waits_for_signals_that_calls_and_faults_raise) {
  for (const int number : {SIGPIPE, SIGXFSZ, SIGURG, SIGSYS, SIGSEGV}) {
    check_every_sender(open_for({number}), [] {}, number);
  }
}

THREAD_CASE(broken_pipe_is_read_in_order_with_the_rest) {
  const int fd = open_for({SIGUSR1, SIGPIPE, SIGCHLD, SIGURG, SIGRTMIN}, SFD_NONBLOCK);
  const Channel channel = make_pipe();
  close(channel.in);
  sigqueue(getpid(), SIGRTMIN, {.sival_int = 5});
  kill(getpid(), SIGURG);
  kill(getpid(), SIGUSR1);
  const pid_t child = in_child([] { _exit(7); });
  CHECK_EQUAL(status_of(child), 7);
  CHECK_FAILS(write(channel.out, "x", 1), EPIPE);
  CHECK_FAILS(read(open_for({SIGHUP}, SFD_NONBLOCK), plenty, 1024), EAGAIN);
  signalfd_siginfo infos[8];
  CHECK_EQUAL(read(fd, infos, sizeof infos), 5 * sizeof infos[0]);
  const signalfd_siginfo* next = infos;
  for (const int number : {SIGPIPE, SIGUSR1, SIGCHLD, SIGURG, SIGRTMIN}) {
    CHECK_EQUAL(next++->ssi_signo, number);
  }
  CHECK(static_cast<pid_t>(infos[2].ssi_pid) == child && infos[2].ssi_status == 7);
  CHECK_EQUAL(infos[4].ssi_int, 5);
  CHECK_FAILS(read(fd, infos, sizeof infos), EAGAIN);
}
