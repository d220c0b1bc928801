// Sleeps, and the timers that send signals or start threads.
#include <sys/time.h>
#include <sys/timerfd.h>

#include "tests/programs/support/signals.h"

namespace {

constexpr itimerspec kEveryFewMs{{0, 3'000'000}, {0, 3'000'000}};

sigevent signal_event(int how, int value = 0) {
  sigevent event{};
  event.sigev_notify = how;
  event.sigev_signo = SIGUSR1;
  event.sigev_value.sival_int = value;
  event._sigev_un._tid = how == SIGEV_THREAD_ID ? gettid() : 0;
  return event;
}

timer_t arm(clockid_t clock, sigevent event, const itimerspec& when = kEveryFewMs) {
  timer_t timer = nullptr;
  CHECK_EQUAL(timer_create(clock, &event, &timer), 0);
  CHECK_EQUAL(timer_settime(timer, 0, &when, nullptr), 0);
  return timer;
}

}  // namespace

THREAD_CASE(sleeps_last_their_time_on_every_clock) {
  for (const clockid_t clock : {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME, CLOCK_TAI}) {
    check_lasts_briefly([&] { CHECK_EQUAL(clock_nanosleep(clock, 0, &kBrief, nullptr), 0); });
    check_lasts_briefly([&] {
      const timespec deadline = after_ms(clock, kBriefMs);
      CHECK_EQUAL(clock_nanosleep(clock, TIMER_ABSTIME, &deadline, nullptr), 0);
    });
    CHECK_EQUAL(clock_nanosleep(clock, TIMER_ABSTIME, &kBrief, nullptr), 0);
  }
}

THREAD_CASE(bad_sleeps_are_refused) {
  for (const timespec bad : {timespec{0, -1}, {-1, 0}, {0, 1'000'000'000}}) {
    CHECK_FAILS(nanosleep(&bad, nullptr), EINVAL);
  }
  CHECK_EQUAL(clock_nanosleep(99, 0, &kBrief, nullptr), EINVAL);
  CHECK_EQUAL(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &kBrief, nullptr), EOPNOTSUPP);
}

CASE(short_sleeps_end_while_longer_ones_go_on) {
  for (int i = 0; i < 8; ++i) start([] { sleep(1000); });
  settle();
  Threads(200, [](int index) {
    const int ms = index * 7 % 30;
    const double began = now_ms(CLOCK_MONOTONIC);
    CHECK_EQUAL(usleep(ms * 1000), 0);
    CHECK(now_ms(CLOCK_MONOTONIC) - began >= ms);
  }).join();
}

THREAD_CASE(interval_timer_reaches_the_thread_that_allows_it) {
  handle(SIGALRM, note);
  const itimerval often{{0, 2000}, {0, 2000}};
  CHECK_EQUAL(setitimer(ITIMER_REAL, &often, nullptr), 0);
  while (handled < 5) CHECK_FAILS(pause(), EINTR);
  CHECK_EQUAL(handled_by, gettid());
}

THREAD_CASE(profiling_timer_samples_a_busy_thread) {
  handle(SIGPROF, note, SA_RESTART);
  const itimerval often{{0, 2000}, {0, 2000}};
  CHECK_EQUAL(setitimer(ITIMER_PROF, &often, nullptr), 0);
  while (handled < 5) continue;
  CHECK_EQUAL(handled_by, gettid());
}

THREAD_CASE(process_timer_carries_its_value) {
  const sigset_t set = block({SIGUSR1});
  arm(CLOCK_MONOTONIC, signal_event(SIGEV_SIGNAL, 42));
  for (int i = 0; i < 3; ++i) {
    siginfo_t info;
    CHECK_EQUAL(sigwaitinfo(&set, &info), SIGUSR1);
    CHECK(info.si_code == SI_TIMER && info.si_value.sival_int == 42);
  }
}

CASE(thread_timers_reach_only_their_thread, BOUND("directed_signal")) {
  static thread_local std::atomic<int> ticks;
  static thread_local int own_value;
  handle(SIGUSR1, [](int, siginfo_t* info, void*) {
    CHECK(info->si_code == SI_TIMER && info->si_value.sival_int == own_value);
    ++ticks;
  });
  Threads(4, [](int index) {
    own_value = 100 + index;
    timer_t timer = arm(CLOCK_MONOTONIC, signal_event(SIGEV_THREAD_ID, own_value));
    while (ticks < 5) {
      if (index % 2 == 0) pause();
    }
    CHECK_EQUAL(timer_delete(timer), 0);
  }).join();
}

THREAD_CASE(blocked_thread_timer_counts_overruns, BOUND("directed_signal")) {
  const sigset_t set = block({SIGRTMIN});
  sigevent event = signal_event(SIGEV_THREAD_ID);
  event.sigev_signo = SIGRTMIN;
  arm(CLOCK_MONOTONIC, event);
  WAIT_UNTIL(is_pending(SIGRTMIN));
  usleep(30'000);
  siginfo_t info;
  CHECK_EQUAL(sigwaitinfo(&set, &info), SIGRTMIN);
  CHECK(info.si_overrun > 0);
}

THREAD_CASE(timer_for_a_foreign_thread_is_refused) {
  sigevent event = signal_event(SIGEV_THREAD_ID);
  event._sigev_un._tid = getppid();
  timer_t timer = nullptr;
  CHECK_FAILS(timer_create(CLOCK_MONOTONIC, &event, &timer), EINVAL);
}

THREAD_CASE(cpu_timer_counts_only_its_own_thread, BOUND("directed_signal")) {
  handle(SIGUSR1, note);
  const double began = now_ms(CLOCK_THREAD_CPUTIME_ID);
  arm(CLOCK_THREAD_CPUTIME_ID, signal_event(SIGEV_THREAD_ID), {{}, {0, 40'000'000}});
  join(start([] {
    while (now_ms(CLOCK_THREAD_CPUTIME_ID) < 60) continue;
  }));
  while (handled == 0) continue;
  CHECK(handled_by == gettid() && now_ms(CLOCK_THREAD_CPUTIME_ID) - began >= 30);
}

CASE(timer_starts_the_first_thread, BOUND("directed_signal")) {
  sigevent event = signal_event(SIGEV_THREAD, 42);
  event.sigev_notify_function = [](sigval value) {
    CHECK(value.sival_int == 42 && gettid() != getpid());
    ++handled;
  };
  timer_t timer = arm(CLOCK_MONOTONIC, event);
  WAIT_UNTIL(handled >= 5);
  CHECK_EQUAL(timer_delete(timer), 0);
}

THREAD_CASE(timerfd_read_waits_for_expiry) {
  const int fd = timerfd_create(CLOCK_MONOTONIC, 0);
  check_lasts_briefly([&] {
    const itimerspec once{{}, kBrief};
    uint64_t expiries = 0;
    timerfd_settime(fd, 0, &once, nullptr);
    CHECK_EQUAL(read(fd, &expiries, sizeof expiries), sizeof expiries);
    CHECK_EQUAL(expiries, 1);
  });
}
