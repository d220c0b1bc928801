// Every kind of private mutex excludes, times out and reports misuse and dead owners.
#include "tests/programs/support/locks.h"

namespace {

pthread_mutex_t mutex;

template <class Body>
void for_every_kind(const Body& body) {
  for (const int type : {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK,
                         PTHREAD_MUTEX_ADAPTIVE_NP}) {
    for (const int bits : {0, 1, 2, 3}) {
      const MutexKind kind{type, (bits & 1) != 0, (bits & 2) != 0};
      initialize(mutex, kind);
      body(kind);
      CHECK_EQUAL(pthread_mutex_destroy(&mutex), 0);
    }
  }
}

}  // namespace

CASE(every_kind_excludes) {
  for_every_kind([](const MutexKind&) {
    int count = 0;
    Threads(4, [&](int) {
      for (int i = 0; i < 50; ++i) {
        lock(mutex);
        const int seen = count;
        if (i % 16 == 0) usleep(1);
        count = seen + 1;
        unlock(mutex);
      }
    }).join();
    CHECK_EQUAL(count, 200);
  });
}

THREAD_CASE(every_kind_times_out) {
  for_every_kind([](const MutexKind&) {
    lock(mutex);
    Threads(2, [](int index) {
      CHECK_EQUAL(pthread_mutex_trylock(&mutex), EBUSY);
      const clockid_t clock = index == 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
      check_lasts_briefly([&] {
        const timespec deadline = after_ms(clock, kBriefMs);
        CHECK_EQUAL(pthread_mutex_clocklock(&mutex, clock, &deadline), ETIMEDOUT);
      });
    }).join();
    unlock(mutex);
  });
}

THREAD_CASE(timed_lock_is_granted_on_unlock) {
  for_every_kind([](const MutexKind&) {
    lock(mutex);
    const pthread_t waiter = start([] {
      const timespec deadline = after_ms(CLOCK_REALTIME, kForeverMs);
      CHECK_EQUAL(pthread_mutex_timedlock(&mutex, &deadline), 0);
      unlock(mutex);
    });
    usleep(2000);
    unlock(mutex);
    join(waiter);
  });
}

THREAD_CASE(misuse_is_reported) {
  for_every_kind([](const MutexKind& kind) {
    if (kind.type != PTHREAD_MUTEX_RECURSIVE && kind.type != PTHREAD_MUTEX_ERRORCHECK) return;
    const bool recursive = kind.type == PTHREAD_MUTEX_RECURSIVE;
    lock(mutex);
    CHECK_EQUAL(pthread_mutex_lock(&mutex), recursive ? 0 : EDEADLK);
    join(start([] { CHECK_EQUAL(pthread_mutex_unlock(&mutex), EPERM); }));
    if (recursive) unlock(mutex);
    unlock(mutex);
    CHECK_EQUAL(pthread_mutex_unlock(&mutex), EPERM);
  });
}

// Each way of taking it must count with the others, also while threads wait for it.
CASE(recursive_mutex_counts_every_way_of_locking) {
  initialize(mutex, {.type = PTHREAD_MUTEX_RECURSIVE});
  const timespec deadline = after_ms(CLOCK_REALTIME, kForeverMs);
  int count = 0;
  Threads(4, [&](int index) {
    for (int i = 0; i < 200; ++i) {
      index % 2 == 0 ? lock(mutex) : CHECK_EQUAL(pthread_mutex_timedlock(&mutex, &deadline), 0);
      CHECK_EQUAL(pthread_mutex_trylock(&mutex), 0);
      lock(mutex);
      unlock(mutex);
      unlock(mutex);
      const int seen = count;
      if (i % 16 == 0) usleep(1);
      count = seen + 1;
      unlock(mutex);
      CHECK_EQUAL(pthread_mutex_unlock(&mutex), EPERM);
    }
  }).join();
  CHECK_EQUAL(count, 800);
  CHECK_EQUAL(pthread_mutex_destroy(&mutex), 0);
}

THREAD_CASE(held_mutex_shows_its_owner_and_cannot_be_destroyed) {
  lock(mutex);
  pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  lock(recursive);
  unlock(recursive);
  CHECK_EQUAL(mutex.__data.__owner, gettid());  // debuggers read it
  CHECK_EQUAL(pthread_mutex_destroy(&mutex), EBUSY);
  unlock(mutex);
  CHECK_EQUAL(pthread_mutex_destroy(&mutex), 0);
}

CASE(waiter_learns_that_the_owner_ended) {
  for_every_kind([](const MutexKind& kind) {
    if (!kind.robust) return;
    std::atomic<bool> held{};
    const pthread_t owner = start([&] {
      lock(mutex);
      held = true;
      settle();
    });
    WAIT_UNTIL(held);
    recover(mutex);
    join(owner);
  });
}

CASE(unrepaired_mutex_becomes_unrecoverable) {
  initialize(mutex, {.robust = true});
  join(start([] { lock(mutex); }));
  CHECK_EQUAL(pthread_mutex_lock(&mutex), EOWNERDEAD);
  unlock(mutex);
  CHECK_EQUAL(pthread_mutex_lock(&mutex), ENOTRECOVERABLE);
}

CASE(main_thread_ends_holding_a_robust_mutex) {
  initialize(mutex, {.robust = true});
  lock(mutex);
  start([] {
    recover(mutex);
    puts("ok");
  });
  pthread_exit(nullptr);
}

CASE(mutex_locked_before_the_first_thread) {
  lock(mutex);
  std::atomic<bool> entered{};
  const pthread_t waiter = start([&] {
    lock(mutex);
    entered = true;
  });
  settle();
  CHECK(!entered);
  unlock(mutex);
  join(waiter);
}
