// Read-write locks, semaphores, barriers and one-time initialisation.
#include <semaphore.h>

#include "tests/programs/support/program.h"

CASE(readers_share_and_writers_exclude) {
  pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
  std::atomic<int> readers{};
  pthread_rwlock_wrlock(&rwlock);
  const Threads threads(4, [&](int) {
    check_lasts_briefly([&] {
      const timespec deadline = after_ms(CLOCK_REALTIME, kBriefMs);
      CHECK_EQUAL(pthread_rwlock_timedrdlock(&rwlock, &deadline), ETIMEDOUT);
    });
    ++readers;
    CHECK_EQUAL(pthread_rwlock_rdlock(&rwlock), 0);
    ++readers;
    WAIT_UNTIL(readers == 8);
    CHECK_EQUAL(pthread_rwlock_trywrlock(&rwlock), EBUSY);
    pthread_rwlock_unlock(&rwlock);
  });
  WAIT_UNTIL(readers == 4);
  CHECK_EQUAL(pthread_rwlock_rdlock(&rwlock), EDEADLK);
  pthread_rwlock_unlock(&rwlock);
  threads.join();
}

CASE(semaphore_conserves_its_count) {
  sem_t semaphore;
  sem_init(&semaphore, 0, 3);
  Threads(8, [&](int index) {
    for (int i = 0; i < 500; ++i) CHECK_EQUAL((index < 4 ? sem_wait : sem_post)(&semaphore), 0);
  }).join();
  int value = 0;
  sem_getvalue(&semaphore, &value);
  CHECK_EQUAL(value, 3);
}

THREAD_CASE(empty_semaphore_times_out) {
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  CHECK_FAILS(sem_trywait(&semaphore), EAGAIN);
  for (const clockid_t clock : {CLOCK_REALTIME, CLOCK_MONOTONIC}) {
    check_lasts_briefly([&] {
      const timespec deadline = after_ms(clock, kBriefMs);
      CHECK_FAILS(sem_clockwait(&semaphore, clock, &deadline), ETIMEDOUT);
    });
  }
}

CASE(handler_posts_the_semaphore_that_its_thread_waits_on) {
  static sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  signal(SIGUSR1, [](int) { sem_post(&semaphore); });
  const pthread_t waiter = start([] { CHECK_EQUAL(TEMP_FAILURE_RETRY(sem_wait(&semaphore)), 0); });
  settle();
  pthread_kill(waiter, SIGUSR1);
  join(waiter);
}

CASE(barrier_keeps_rounds_apart) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 16);
  std::atomic<int> arrivals{};
  std::atomic<int> leaders{};
  Threads(16, [&](int) {
    for (int round = 1; round <= 100; ++round) {
      ++arrivals;
      if (pthread_barrier_wait(&barrier) != 0) ++leaders;
      CHECK(arrivals >= 16 * round && arrivals < 16 * (round + 1));
    }
  }).join();
  CHECK_EQUAL(leaders, 100);
}

CASE(once_and_static_initialisers_run_once) {
  static std::atomic<int> runs;
  static const auto slowly = [] {
    settle();
    ++runs;
  };
  Threads(8, [](int) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, slowly);
    CHECK(runs >= 1);
    static const int seen = (slowly(), runs.load());
    CHECK_EQUAL(seen, 2);
  }).join();
  CHECK_EQUAL(runs, 2);
}
