// Process-shared locks, held by threads other than the main ones. Both processes start their
// threads alike, so ids that are unique only within a process would collide.
#include <semaphore.h>

#include "tests/programs/support/locks.h"
#include "tests/programs/support/processes.h"

namespace {

struct Shared {
  pthread_mutex_t mutex;
  pthread_rwlock_t rwlock;
  pthread_barrier_t barrier;
  sem_t semaphores[2];
  std::atomic<int> phase;
  std::atomic<pid_t> tids[2];
  int count;
};

Shared& shared = make_shared<Shared>();

// Runs `body(0)` on a new thread of this process and `body(1)` on a new thread of a child.
template <class Body>
void on_both_sides(const Body& body) {
  shared.phase = 0;
  const pid_t child = in_child([&] { join(start([&] { body(1); })); });
  join(start([&] { body(0); }));
  CHECK_EQUAL(status_of(child), 0);
}

// One side holds a lock while the other finds that it is not its own.
template <class Take, class Probe, class Give>
void check_held_against_the_other(const Take& take, const Probe& probe, const Give& give) {
  on_both_sides([&](int side) {
    if (side == 0) take();
    WAIT_UNTIL(shared.phase == side);
    if (side == 1) probe();
    ++shared.phase;
    WAIT_UNTIL(shared.phase == 2);
    if (side == 1) take();
    give();
  });
}

// A child's thread takes the mutex, then ends as `end` says, while a thread here waits for it.
template <class End>
void check_owner_death(const End& end, int status) {
  for (const bool inherits : {false, true}) {
    initialize(shared.mutex, {.robust = true, .inherits_priority = inherits, .shared = true});
    shared.phase = 0;
    const pid_t child = in_child([&] {
      join(start([&] {
        lock(shared.mutex);
        shared.phase = 1;
        settle();
        end();
      }));
      WAIT_UNTIL(shared.phase == 2);
    });
    WAIT_UNTIL(shared.phase == 1);
    join(start([] { recover(shared.mutex); }));
    shared.phase = 2;
    CHECK_EQUAL(status_of(child), status);
  }
}

}  // namespace

CASE(mutex_is_not_mistaken_for_the_other_sides, BOUND("shared_lock"), IN_CHILDREN_TOO) {
  for (const int type : {PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK}) {
    for (const int bits : {0, 1, 2, 3}) {
      initialize(shared.mutex, {type, (bits & 1) != 0, (bits & 2) != 0, true});
      const auto probe = [] {
        CHECK_EQUAL(pthread_mutex_trylock(&shared.mutex), EBUSY);
        CHECK_EQUAL(pthread_mutex_unlock(&shared.mutex), EPERM);
      };
      check_held_against_the_other([] { lock(shared.mutex); }, probe, [] { unlock(shared.mutex); });
    }
  }
}

CASE(write_lock_is_not_mistaken_for_the_other_sides, IN_CHILDREN_TOO) {
  pthread_rwlockattr_t attributes;
  pthread_rwlockattr_init(&attributes);
  pthread_rwlockattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_rwlock_init(&shared.rwlock, &attributes);
  const auto probe = [] {
    const timespec deadline = after_ms(CLOCK_REALTIME, kBriefMs);
    CHECK_EQUAL(pthread_rwlock_timedrdlock(&shared.rwlock, &deadline), ETIMEDOUT);
  };
  check_held_against_the_other([] { CHECK_EQUAL(pthread_rwlock_wrlock(&shared.rwlock), 0); }, probe,
                               [] { CHECK_EQUAL(pthread_rwlock_unlock(&shared.rwlock), 0); });
}

CASE(threads_of_two_processes_have_different_ids, IN_CHILDREN_TOO) {
  on_both_sides([](int side) {
    shared.tids[side] = gettid();
    WAIT_UNTIL(shared.tids[1 - side] != 0);
  });
  CHECK(shared.tids[0] != shared.tids[1]);
}

CASE(contended_mutexes_exclude_across_processes, BOUND("shared_lock"), IN_CHILDREN_TOO) {
  for (const int bits : {0, 1, 2, 3}) {
    initialize(shared.mutex, {PTHREAD_MUTEX_ERRORCHECK, (bits & 1) != 0, (bits & 2) != 0, true});
    shared.count = 0;
    on_both_sides([](int) {
      Threads(3, [](int) {
        for (int i = 0; i < 20; ++i) {
          lock(shared.mutex);
          const int seen = shared.count;
          usleep(1);
          shared.count = seen + 1;
          unlock(shared.mutex);
        }
      }).join();
    });
    CHECK_EQUAL(shared.count, 120);
  }
}

CASE(semaphores_and_barriers_cross_processes, IN_CHILDREN_TOO) {
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&shared.barrier, &attributes, 2);
  for (const int side : {0, 1}) sem_init(&shared.semaphores[side], 1, side == 0);
  on_both_sides([](int side) {
    for (int round = 0; round < 50; ++round) {
      CHECK_EQUAL(sem_wait(&shared.semaphores[side]), 0);
      CHECK_EQUAL(shared.count++, 2 * round + side);
      sem_post(&shared.semaphores[1 - side]);
      pthread_barrier_wait(&shared.barrier);
    }
  });
}

CASE(own_ids_are_unchanged_by_holding_a_shared_lock, BOUND("shared_lock")) {
  initialize(shared.mutex, {.robust = true, .shared = true});
  pthread_mutex_t own = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  join(start([&] {
    const pid_t tid = gettid();
    lock(own);
    lock(shared.mutex);
    CHECK_EQUAL(gettid(), tid);
    unlock(own);
    lock(own);
    unlock(shared.mutex);
    unlock(own);
  }));
}

ROLE(linger) { settle(); }

CASE(owner_thread_returns, BOUND("shared_lock"), IN_CHILDREN_TOO) {
  check_owner_death([] {}, 0);
}
CASE(owner_process_exits, BOUND("shared_lock"), IN_CHILDREN_TOO) {
  check_owner_death([] { _exit(3); }, 3);
}
CASE(owner_process_is_killed, BOUND("shared_lock")) {
  check_owner_death([] { kill(getpid(), SIGKILL); }, -SIGKILL);
}

CASE(owner_is_ended_by_another_threads_exec, BOUND("shared_lock")) {
  check_owner_death([] { join(start([] { exec_role("linger"); })); }, 0);
}
