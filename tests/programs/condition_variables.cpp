// Condition variables wake whom they should, on the clock that they were given.
#include "tests/programs/support/locks.h"
#include "tests/programs/support/signals.h"

namespace {

Monitor monitor;

Threads park(int count) {
  const Threads threads(count, [](int) { monitor.wait(); });
  WAIT_UNTIL(monitor.waiters() == count);
  return threads;
}

}  // namespace

CASE(signal_wakes_one_and_broadcast_the_rest) {
  pthread_cond_signal(&monitor.cond);  // with nobody waiting, this is not remembered
  const Threads threads = park(5);
  pthread_cond_signal(&monitor.cond);
  WAIT_UNTIL(monitor.waiters() < 5);
  settle();
  CHECK_EQUAL(monitor.waiters(), 4);
  pthread_cond_broadcast(&monitor.cond);
  threads.join();
}

CASE(handlers_run_without_waking_the_waiter) {
  for (const int flags : {0, SA_RESTART}) {
    handle(SIGUSR1, note, flags);
    const Threads threads = park(1);
    signal_times(threads[0], SIGUSR1, 5);
    settle();
    CHECK_EQUAL(monitor.waiters(), 1);
    pthread_cond_signal(&monitor.cond);
    threads.join();
  }
}

CASE(wake_up_during_a_handler_is_not_lost) {
  static std::atomic<int> phase;
  handle(SIGUSR1, [](int, siginfo_t*, void*) {
    phase = 1;
    WAIT_UNTIL(phase == 2);
  });
  const Threads threads = park(1);
  pthread_kill(threads[0], SIGUSR1);
  WAIT_UNTIL(phase == 1);
  pthread_cond_signal(&monitor.cond);
  phase = 2;
  threads.join();
  CHECK_EQUAL(monitor.waiters(), 0);
}

CASE(can_be_destroyed_right_after_a_broadcast) {
  for (int round = 0; round < 20; ++round) {
    pthread_cond_init(&monitor.cond, nullptr);
    const Threads threads = park(4);
    lock(monitor.mutex);
    pthread_cond_broadcast(&monitor.cond);
    CHECK_EQUAL(pthread_cond_destroy(&monitor.cond), 0);
    memset(&monitor.cond, 0x5a, sizeof monitor.cond);
    unlock(monitor.mutex);
    threads.join();
    for (const char byte : monitor.cond.__size) CHECK_EQUAL(byte, 0x5a);
  }
}

CASE(times_out_on_either_clock_holding_the_mutex) {
  const auto check_clocks = [] {
    for (const clockid_t clock : {CLOCK_REALTIME, CLOCK_MONOTONIC}) {
      pthread_condattr_t attributes;
      pthread_condattr_init(&attributes);
      pthread_condattr_setclock(&attributes, clock);
      pthread_cond_t cond;
      pthread_cond_init(&cond, &attributes);
      lock(monitor.mutex);
      check_lasts_briefly([&] {
        const timespec deadline = after_ms(clock, kBriefMs);
        CHECK_EQUAL(pthread_cond_timedwait(&cond, &monitor.mutex, &deadline), ETIMEDOUT);
      });
      check_lasts_briefly([&] {
        const timespec deadline = after_ms(clock, kBriefMs);
        CHECK_EQUAL(pthread_cond_clockwait(&monitor.cond, &monitor.mutex, clock, &deadline),
                    ETIMEDOUT);
      });
      unlock(monitor.mutex);
    }
  };
  check_clocks();  // before there is any other thread
  join(start(check_clocks));
}

THREAD_CASE(bad_arguments_are_refused) {
  const timespec malformed{0, -1};
  const timespec before_the_epoch{-5, 0};
  auto& [mutex, cond, waiting] = monitor;
  CHECK_EQUAL(pthread_cond_wait(&cond, &mutex), EPERM);
  lock(mutex);
  CHECK_EQUAL(pthread_cond_timedwait(&cond, &mutex, &malformed), EINVAL);
  CHECK_EQUAL(pthread_cond_timedwait(&cond, &mutex, &before_the_epoch), ETIMEDOUT);
  CHECK_EQUAL(pthread_cond_clockwait(&cond, &mutex, CLOCK_BOOTTIME, &kBrief), EINVAL);
  unlock(mutex);
}

THREAD_CASE(wait_reports_that_the_mutex_owner_ended) {
  initialize(monitor.mutex, {.robust = true});
  lock(monitor.mutex);
  start([] {
    lock(monitor.mutex);
    pthread_cond_signal(&monitor.cond);
  });
  CHECK_EQUAL(pthread_cond_wait(&monitor.cond, &monitor.mutex), EOWNERDEAD);
}

CASE(turns_are_taken_with_every_kind_of_mutex) {
  for (const MutexKind kind : {MutexKind{},
                               {.type = PTHREAD_MUTEX_RECURSIVE},
                               {.robust = true},
                               {.inherits_priority = true},
                               {.shared = true}}) {
    Turns turns;
    initialize(turns.mutex, kind);
    Threads(4, [&](int index) {
      for (int round = 0; round < 50; ++round) turns.take(index, 4);
    }).join();
    CHECK_EQUAL(turns.count, 200);
  }
}

// Programs linked before glibc 2.3.2 have a cond that is one pointer wide.
extern "C" int old_cond_wait(void** cond, pthread_mutex_t* mutex);
extern "C" int old_cond_signal(void** cond);
asm(".symver old_cond_wait, pthread_cond_wait@GLIBC_2.2.5\n"
    ".symver old_cond_signal, pthread_cond_signal@GLIBC_2.2.5");

THREAD_CASE(oldest_symbol_versions_keep_their_layout) {
  void* cond_and_guard[8] = {};
  lock(monitor.mutex);
  const pthread_t waker = start([&] {
    lock(monitor.mutex);
    for (int i = 1; i < 8; ++i) CHECK(cond_and_guard[i] == nullptr);
    CHECK_EQUAL(old_cond_signal(cond_and_guard), 0);
    unlock(monitor.mutex);
  });
  CHECK_EQUAL(old_cond_wait(cond_and_guard, &monitor.mutex), 0);
  join(waker);
}
