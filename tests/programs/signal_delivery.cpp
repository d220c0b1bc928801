// Masks, pending sets, queues and the flags of sigaction.
#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

// A handler that logs each signal's number and value.
std::atomic<int> logged;
int numbers[64];
int values[64];

void log_signal(int number, siginfo_t* info, void*) {
  const int index = logged++;
  numbers[index] = number;
  values[index] = info->si_value.sival_int;
}

void queue_to_self(int number, int value) {
  CHECK_EQUAL(pthread_sigqueue(pthread_self(), number, {.sival_int = value}), 0);
}

void queue_to_process(int number, int value) {
  CHECK_EQUAL(sigqueue(getpid(), number, {.sival_int = value}), 0);
}

int take_pending(const sigset_t& set, siginfo_t* info = nullptr) {
  const timespec no_time{};
  return sigtimedwait(&set, info, &no_time);
}

}  // namespace

THREAD_CASE(own_signal_is_handled_before_the_call_returns) {
  for (const int number : {SIGUSR1, SIGURG, SIGSYS, SIGSEGV, SIGCHLD, SIGRTMIN, SIGRTMAX}) {
    handled = 0;
    handle(number, note);
    raise(number);
    CHECK(handled == 1 && handled_by == gettid());
    CHECK(last_signal.si_signo == number && last_signal.si_code == SI_TKILL);
    CHECK(last_signal.si_pid == getpid() && last_signal.si_uid == getuid());
    kill(getpid(), number);  // no other thread can take it
    CHECK(handled == 2 && last_signal.si_code == SI_USER && last_signal.si_pid == getpid());
  }
}

THREAD_CASE(standard_signals_wait_and_merge_while_blocked) {
  for (const int number : {SIGUSR1, SIGURG, SIGSYS}) {
    handled = 0;
    handle(number, note);
    block({number});
    for (int i = 0; i < 3; ++i) raise(number);
    join(start([=] { CHECK(is_blocked(number) && !is_pending(number)); }));
    for (int i = 0; i < 3; ++i) kill(getpid(), number);
    join(start([=] { CHECK(is_pending(number)); }));
    CHECK_EQUAL(handled, 0);
    unblock({number});
    CHECK_EQUAL(handled, 2);  // one for the thread and one for the process
    CHECK(!is_pending(number));
  }
}

THREAD_CASE(real_time_signals_keep_their_order_and_values) {
  const Signals both = {SIGRTMIN, SIGRTMIN + 1};
  for (const int number : both) handle(number, log_signal, 0, both);
  for (const auto queue : {queue_to_self, queue_to_process}) {
    logged = 0;
    block(both);
    for (int i = 0; i < 40; ++i) queue(SIGRTMIN + 1 - i % 2, i / 2);
    unblock(both);
    CHECK_EQUAL(logged, 40);
    for (int i = 0; i < 40; ++i) CHECK(numbers[i] == SIGRTMIN + i / 20 && values[i] == i % 20);
  }
}

THREAD_CASE(threads_own_queue_comes_before_the_processs) {
  const sigset_t set = block({SIGRTMIN, SIGRTMIN + 1});
  queue_to_process(SIGRTMIN, 0);
  queue_to_self(SIGRTMIN + 1, 0);
  CHECK_EQUAL(take_pending(set), SIGRTMIN + 1);
  CHECK_EQUAL(take_pending(set), SIGRTMIN);
  CHECK_FAILS(take_pending(set), EAGAIN);
}

THREAD_CASE(sigwaitinfo_receives_a_stream_in_order) {
  const sigset_t set = block({SIGRTMIN});
  for (const bool to_thread : {true, false}) {
    const pthread_t receiver = start([&] {
      for (int i = 0; i < 500; ++i) {
        siginfo_t info;
        CHECK_EQUAL(sigwaitinfo(&set, &info), SIGRTMIN);
        CHECK_EQUAL(info.si_value.sival_int, i);
        CHECK(info.si_code == SI_QUEUE && info.si_pid == getpid());
      }
    });
    for (int i = 0; i < 500; ++i) {
      if (i % 100 == 0) usleep(1000);
      const sigval value{.sival_int = i};
      CHECK_EQUAL(to_thread ? pthread_sigqueue(receiver, SIGRTMIN, value)
                            : sigqueue(getpid(), SIGRTMIN, value),
                  0);
    }
    join(receiver);
  }
}

THREAD_CASE(each_queued_signal_goes_to_one_of_many_waiters) {
  const sigset_t set = block({SIGRTMIN});
  std::atomic<int> seen{};
  const Threads threads(8, [&](int) {
    siginfo_t info;
    CHECK_EQUAL(TEMP_FAILURE_RETRY(sigwaitinfo(&set, &info)), SIGRTMIN);
    seen |= 1 << info.si_value.sival_int;
  });
  settle();
  for (int i = 0; i < 8; ++i) queue_to_process(SIGRTMIN, i);
  threads.join();
  CHECK_EQUAL(seen, 0xff);
}

THREAD_CASE(signals_unblocked_together_nest) {
  for (const int number : {SIGUSR1, SIGUSR2}) handle(number, log_signal);
  block({SIGUSR1, SIGUSR2});
  raise(SIGUSR1);
  raise(SIGUSR2);
  unblock({SIGUSR1, SIGUSR2});
  CHECK(logged == 2 && numbers[0] == SIGUSR2 &&
        numbers[1] == SIGUSR1);  // the last frame runs first
}

THREAD_CASE(ignoring_discards_what_is_pending) {
  block({SIGUSR1});
  std::atomic<int> phase{};
  const pthread_t other = start([&] {
    raise(SIGUSR1);
    phase = 1;
    WAIT_UNTIL(phase == 2);
    CHECK(!is_pending(SIGUSR1));
  });
  WAIT_UNTIL(phase == 1);
  kill(getpid(), SIGUSR1);
  signal(SIGUSR1, SIG_IGN);
  phase = 2;
  join(other);
  raise(SIGUSR1);  // but a blocked signal is kept even while ignored
  CHECK(is_pending(SIGUSR1));
}

THREAD_CASE(pending_signals_end_with_their_thread) {
  handle(SIGUSR1, note);
  join(start([] {
    block({SIGUSR1});
    raise(SIGUSR1);
  }));
  join(start([] { CHECK(!is_blocked(SIGUSR1) && !is_pending(SIGUSR1)); }));
  CHECK_EQUAL(handled, 0);
}

THREAD_CASE(handler_masks_and_nodefer) {
  static bool deferred;
  const auto check_mask = [](int, siginfo_t*, void*) {
    usleep(1000);
    CHECK(is_blocked(SIGUSR1) == deferred && is_blocked(SIGUSR2));
    block({SIGHUP});
    if (++handled == 1) {
      raise(SIGUSR1);
      CHECK_EQUAL(handled, deferred ? 1 : 2);
    }
  };
  for (const int flags : {0, SA_NODEFER}) {
    deferred = flags == 0;
    handled = 0;
    handle(SIGUSR1, check_mask, flags, {SIGUSR2});
    raise(SIGUSR1);
    CHECK_EQUAL(handled, 2);
    CHECK(!is_blocked(SIGUSR1) && !is_blocked(SIGUSR2) && !is_blocked(SIGHUP));
  }
}

THREAD_CASE(resethand_handles_one_signal) {
  handle(SIGWINCH, note, SA_RESETHAND);
  raise(SIGWINCH);
  CHECK(disposition_of(SIGWINCH) == SIG_DFL);
  raise(SIGWINCH);
  CHECK_EQUAL(handled, 1);
}

CASE(state_from_before_the_first_thread_is_kept) {
  for (const int number : {SIGUSR1, SIGURG, SIGSYS})
    handle(number, note, SA_RESTART, {SIGSYS, SIGURG});
  signal(SIGUSR2, SIG_IGN);
  block({SIGUSR1, SIGURG, SIGSYS});
  for (const int number : {SIGUSR1, SIGURG, SIGSYS}) raise(number);
  join(start([] {
    struct sigaction action{};
    for (const int number : {SIGUSR1, SIGURG, SIGSYS}) {
      sigaction(number, nullptr, &action);
      CHECK(action.sa_sigaction == note && is_blocked(number) && !is_pending(number));
      CHECK_EQUAL(action.sa_flags & (SA_RESTART | SA_SIGINFO | SA_ONSTACK | SA_NODEFER),
                  SA_RESTART | SA_SIGINFO);
      CHECK(sigismember(&action.sa_mask, SIGSYS) && !sigismember(&action.sa_mask, SIGHUP));
    }
    CHECK(disposition_of(SIGUSR2) == SIG_IGN && disposition_of(SIGSEGV) == SIG_DFL);
  }));
  CHECK_EQUAL(handled, 0);
  unblock({SIGUSR1, SIGURG, SIGSYS});
  CHECK_EQUAL(handled, 3);
}

THREAD_CASE(calls_work_with_sigsys_blocked_or_ignored) {
  const pid_t parent = getppid();
  signal(SIGSYS, SIG_IGN);
  CHECK_EQUAL(getpgid(0), getpgrp());
  raise(SIGSYS);
  block({SIGSYS});
  CHECK_EQUAL(syscall(SYS_getppid), parent);
}

THREAD_CASE(bad_arguments_are_refused) {
  const sigset_t set = block({SIGKILL, SIGSTOP});
  const struct sigaction action{};
  CHECK(!is_blocked(SIGKILL) && !is_blocked(SIGSTOP));
  CHECK_FAILS(sigaction(SIGKILL, &action, nullptr), EINVAL);
  CHECK_FAILS(syscall(SYS_rt_sigaction, 65, &action, nullptr, 8), EINVAL);
  CHECK_FAILS(syscall(SYS_rt_sigaction, 0, nullptr, nullptr, 8), EINVAL);
  CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, &action, nullptr, 4), EINVAL);
  CHECK_FAILS(syscall(SYS_rt_sigprocmask, 9, &set, nullptr, 8), EINVAL);
  CHECK_FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &set, nullptr, 4), EINVAL);
  CHECK_FAILS(tgkill(getpid(), gettid(), 65), EINVAL);
  CHECK_FAILS(tgkill(getpid(), 0, 0), EINVAL);
  CHECK_FAILS(tgkill(getppid(), gettid(), 0), ESRCH);
  CHECK_EQUAL(syscall(SYS_tkill, gettid(), 0), 0);
}

THREAD_CASE(signal_reaches_a_thread_that_makes_no_calls) {
  static std::atomic<bool> stop;
  signal(SIGUSR1, [](int) { stop = true; });
  block({SIGUSR1});
  for (const int sender : {0, 1, 2}) {
    stop = false;
    const pthread_t spinner = start([] {
      unblock({SIGUSR1});
      spin_until(stop);
    });
    settle();
    if (sender == 0) pthread_kill(spinner, SIGUSR1);
    if (sender == 1) kill(getpid(), SIGUSR1);
    if (sender == 2) CHECK_EQUAL(status_of(in_child([] { kill(getppid(), SIGUSR1); })), 0);
    join(spinner);
  }
}

CASE(process_signal_prefers_the_main_thread) {
  handle(SIGUSR1, note);
  std::atomic<bool> created{};  // pthread_create blocks every signal while it runs
  const pthread_t sender = soon([&] {
    WAIT_UNTIL(created);
    kill(getpid(), SIGUSR1);
    WAIT_UNTIL(handled == 1);
  });
  created = true;
  join(sender);
  CHECK_EQUAL(handled_by, getpid());
}

THREAD_CASE(sigchld_describes_the_child) {
  const sigset_t set = block({SIGCHLD});
  const pid_t child = in_child([] { _exit(7); });
  siginfo_t info;
  CHECK_EQUAL(sigwaitinfo(&set, &info), SIGCHLD);
  CHECK(info.si_pid == child && info.si_code == CLD_EXITED && info.si_status == 7);
  CHECK_EQUAL(status_of(child), 7);
  signal(SIGCHLD, SIG_IGN);
  CHECK_FAILS(waitpid(in_child([] {}), nullptr, 0), ECHILD);
}

CASE(sigpipe_goes_to_the_writer) {
  handle(SIGPIPE, note);
  join(start([] {
    for (const Channel channel : {make_pipe(), make_unix_pair()}) {
      handled = 0;
      close(channel.in);
      CHECK_FAILS(write(channel.out, "x", 1), EPIPE);
      CHECK(handled == 1 && handled_by == gettid());
      block({SIGPIPE});
      CHECK_FAILS(write(channel.out, "x", 1), EPIPE);
      join(start([] { CHECK(!is_pending(SIGPIPE)); }));
      CHECK(is_pending(SIGPIPE));
      unblock({SIGPIPE});
      CHECK_EQUAL(send(channel.out, "x", 1, MSG_NOSIGNAL), -1);
      CHECK_EQUAL(handled, 2);
    }
  }));
}

THREAD_CASE(ignored_sigpipe_waits_while_it_is_blocked) {
  signal(SIGPIPE, SIG_IGN);
  const Channel channel = make_pipe();
  close(channel.in);
  CHECK_FAILS(write(channel.out, "x", 1), EPIPE);
  const sigset_t set = block({SIGPIPE});
  CHECK(!is_pending(SIGPIPE));
  CHECK_FAILS(write(channel.out, "x", 1), EPIPE);
  CHECK_EQUAL(sigwaitinfo(&set, nullptr), SIGPIPE);
}

THREAD_CASE(sigwait_works_after_a_signal_was_discarded) {
  const sigset_t set = block({SIGUSR1});
  kill(getpid(), SIGUSR1);
  signal(SIGUSR1, SIG_IGN);
  signal(SIGUSR1, SIG_DFL);
  soon([] { kill(getpid(), SIGUSR1); });
  CHECK_EQUAL(sigwaitinfo(&set, nullptr), SIGUSR1);
}

THREAD_CASE(timer_and_group_signals_pass_by_a_thread_that_blocks_them) {
  CHECK_EQUAL(setpgid(0, 0), 0);
  alarm(60);  // it has left the process group, so nobody else would end a hang
  for (const int number : {SIGURG, SIGSYS}) {
    const sigset_t set = block({number});
    std::atomic<bool> done{};
    const pthread_t bystander = start([&] {
      for (kill(0, number); !done;) continue;
    });
    CHECK_EQUAL(sigwaitinfo(&set, nullptr), number);
    sigevent event{};
    event.sigev_signo = number;
    timer_t timer;
    CHECK_EQUAL(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    const itimerspec once{{}, kBrief};
    CHECK_EQUAL(timer_settime(timer, 0, &once, nullptr), 0);
    CHECK_EQUAL(sigwaitinfo(&set, nullptr), number);
    done = true;
    join(bystander);
  }
}

// As a collector's write barrier does, a thread faults all the time. Then it stops.
THREAD_CASE(outside_signals_arrive_during_and_after_a_storm_of_faults) {
  static char* page = map_pages(1, PROT_READ);
  static std::atomic<int> faults;
  handle(SIGSEGV, [](int, siginfo_t*, void*) {
    mprotect(page, 1, PROT_READ | PROT_WRITE);
    ++faults;
  });
  handle(SIGUSR1, note);
  const auto take_some_from_outside = [] {
    for (const int goal = handled + 5; handled < goal;) {
      const int before = handled;
      CHECK_EQUAL(status_of(in_child([] { kill(getppid(), SIGUSR1); })), 0);
      WAIT_UNTIL(handled > before);
    }
  };
  std::atomic<bool> is_over{};
  const pthread_t writer = start([&] {
    for (; !is_over; mprotect(page, 1, PROT_READ)) *static_cast<volatile char*>(page) = 1;
  });
  WAIT_UNTIL(faults > 1000);
  take_some_from_outside();
  is_over = true;
  join(writer);
  settle();
  take_some_from_outside();
}
