// Timers, counters and usage figures that measure CPU time follow the thread that uses it.
#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/signals.h"

namespace {

constexpr long kTickMs = 4;

thread_local std::atomic<int> ticks;

void count_tick(int, siginfo_t*, void*) { ++ticks; }

// Main only waits, so it should get next to none of the ticks.
void check_ticks_go_to_the_worker(void (*prepare)()) {
  static std::atomic<int> of_all;
  handle(SIGPROF, [](int, siginfo_t*, void*) {
    ++ticks;
    ++of_all;
  });
  const itimerval often{{0, kTickMs * 1000}, {0, kTickMs * 1000}};
  CHECK_EQUAL(setitimer(ITIMER_PROF, &often, nullptr), 0);
  int of_worker = 0;
  join(start([&] {
    prepare();
    while (of_all < 16) compute_for(1);
    of_worker = ticks;
  }));
  CHECK(of_worker > 3 * ticks);
}

}  // namespace

CASE(profile_of_free_thread) {
  check_ticks_go_to_the_worker([] {});
}

CASE(profile_of_pinned_thread, BOUND("sched_setaffinity")) {
  check_ticks_go_to_the_worker(pin_to_this_cpu);
}

// Profilers and stall detectors set such a timer up at the start.
CASE(cpu_timer_before_threads, BOUND("directed_signal")) {
  handle(SIGRTMIN, count_tick);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGRTMIN;
  event._sigev_un._tid = gettid();
  timer_t timer = nullptr;
  CHECK_EQUAL(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer), 0);
  const itimerspec often{{0, kTickMs * 1'000'000}, {0, kTickMs * 1'000'000}};
  CHECK_EQUAL(timer_settime(timer, 0, &often, nullptr), 0);
  const auto ticks_in_some_work = [] {
    ticks = 0;
    compute_for(10 * kTickMs);
    return ticks.load();
  };
  const int before = ticks_in_some_work();
  start_idler();
  CHECK(ticks_in_some_work() >= before / 3);
}

THREAD_CASE(thread_system_time) {
  static char block[1 << 20];
  const int zeros = open("/dev/zero", O_RDONLY);
  for (rusage usage{}; !timerisset(&usage.ru_stime);) {
    CHECK(read(zeros, block, sizeof block) > 0);
    CHECK_EQUAL(getrusage(RUSAGE_THREAD, &usage), 0);
  }
}

// The prctl starts the counters that the calling thread has opened.
THREAD_CASE(perf_events_prctl, BOUND("perf_event_open")) {
  perf_event_attr counter{};
  counter.type = PERF_TYPE_SOFTWARE;
  counter.size = sizeof counter;
  counter.config = PERF_COUNT_SW_TASK_CLOCK;
  counter.disabled = 1;
  counter.exclude_kernel = 1;
  const int fd = static_cast<int>(syscall(SYS_perf_event_open, &counter, 0, -1, -1, 0));
  if (fd < 0) skip("needs perf_event_open");
  CHECK_EQUAL(prctl(PR_TASK_PERF_EVENTS_ENABLE, 0, 0, 0, 0), 0);
  compute_for(1);
  long counted = 0;
  CHECK_EQUAL(read(fd, &counted, sizeof counted), sizeof counted);
  CHECK(counted > 0);
}

// A timer that counted only from its creation would be late by all the work before it.
THREAD_CASE(absolute_time_on_a_threads_clock, BOUND("timer_create")) {
  compute_for(60);
  sigevent event{};
  event.sigev_notify = SIGEV_NONE;
  timer_t timer = nullptr;
  CHECK_EQUAL(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer), 0);
  itimerspec setting{{}, after_ms(CLOCK_THREAD_CPUTIME_ID, 500)};
  CHECK_EQUAL(timer_settime(timer, TIMER_ABSTIME, &setting, nullptr), 0);
  CHECK_EQUAL(timer_gettime(timer, &setting), 0);
  CHECK(setting.it_value.tv_sec == 0 && setting.it_value.tv_nsec <= 510'000'000);
}
