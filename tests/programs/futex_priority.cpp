// The priority-inheriting futex operations, and the robust list: the kernel writes these words.
#include "tests/programs/support/futex.h"

namespace {

Word lock;
Word condition;

uint32_t owner() { return lock & FUTEX_TID_MASK; }
void acquire() { CHECK_EQUAL(futex(&lock, FUTEX_LOCK_PI_PRIVATE), 0); }
void release() { CHECK_EQUAL(futex(&lock, FUTEX_UNLOCK_PI_PRIVATE), 0); }

void release_as_owner() {
  CHECK_EQUAL(owner(), gettid());
  release();
}

long requeue_to_lock(int count) {
  return futex(&condition, FUTEX_CMP_REQUEUE_PI_PRIVATE, 1, count, &lock, 0);
}

void wait_to_be_requeued(int) {
  CHECK_EQUAL(futex(&condition, FUTEX_WAIT_REQUEUE_PI_PRIVATE, 0, nullptr, &lock), 0);
  release_as_owner();
}

}  // namespace

THREAD_CASE(word_holds_the_owners_tid) {
  CHECK_FAILS(futex(&lock, FUTEX_UNLOCK_PI_PRIVATE), EPERM);
  acquire();
  CHECK_EQUAL(lock, gettid());
  CHECK_FAILS(futex(&lock, FUTEX_LOCK_PI_PRIVATE), EDEADLK);
  CHECK_FAILS(futex(&lock, FUTEX_TRYLOCK_PI_PRIVATE), EDEADLK);
  join(start([] {
    CHECK_FAILS(futex(&lock, FUTEX_TRYLOCK_PI_PRIVATE), EAGAIN);
    CHECK_FAILS(futex(&lock, FUTEX_UNLOCK_PI_PRIVATE), EPERM);
  }));
  release();
  CHECK_EQUAL(lock, 0);
  CHECK_EQUAL(futex(&lock, FUTEX_TRYLOCK_PI_PRIVATE), 0);
  CHECK_EQUAL(lock, gettid());
}

THREAD_CASE(unlock_hands_over_to_a_waiter) {
  lock = gettid();
  const Threads threads(4, [](int) {
    acquire();
    usleep(500);
    release_as_owner();
  });
  WAIT_UNTIL(lock & FUTEX_WAITERS);
  release();
  CHECK(owner() != static_cast<uint32_t>(gettid()));
  threads.join();
  CHECK_EQUAL(lock, 0);
}

THREAD_CASE(lock_times_out_on_its_own_clock) {
  lock = getpid();
  const int rows[][2] = {{FUTEX_LOCK_PI_PRIVATE, CLOCK_REALTIME},
                         {FUTEX_LOCK_PI2_PRIVATE, CLOCK_MONOTONIC},
                         {FUTEX_LOCK_PI2_PRIVATE | FUTEX_CLOCK_REALTIME, CLOCK_REALTIME}};
  for (const auto& row : rows) {
    check_lasts_briefly([&] {
      const timespec deadline = after_ms(row[1], kBriefMs);
      CHECK_FAILS(futex(&lock, row[0], 0, &deadline), ETIMEDOUT);
    });
  }
  CHECK_EQUAL(owner(), getpid());
}

THREAD_CASE(owner_that_does_not_exist) {
  lock = FUTEX_TID_MASK;
  CHECK_FAILS(futex(&lock, FUTEX_LOCK_PI_PRIVATE), ESRCH);
  lock = FUTEX_OWNER_DIED;
  acquire();
  CHECK_EQUAL(lock, FUTEX_OWNER_DIED | gettid());
}

THREAD_CASE(waiter_inherits_from_an_owner_that_exits) {
  start([] {
    acquire();
    WAIT_UNTIL(lock & FUTEX_WAITERS);
  });
  WAIT_UNTIL(lock != 0);
  acquire();
  CHECK_EQUAL(lock & ~FUTEX_WAITERS, FUTEX_OWNER_DIED | gettid());
}

THREAD_CASE(requeue_takes_a_free_lock_for_the_waiter) {
  const Threads threads(1, wait_to_be_requeued);
  WAIT_UNTIL(requeue_to_lock(0) == 1);
  threads.join();
  CHECK_EQUAL(lock, 0);
}

THREAD_CASE(requeue_queues_waiters_on_a_held_lock) {
  acquire();
  const Threads threads(4, wait_to_be_requeued);
  long moved = 0;
  WAIT_UNTIL((moved += requeue_to_lock(INT_MAX)) == 4);
  CHECK_EQUAL(lock, FUTEX_WAITERS | gettid());
  release();
  threads.join();
  CHECK_EQUAL(lock, 0);
}

THREAD_CASE(requeue_times_out_and_refuses_bad_arguments) {
  CHECK_FAILS(futex(&condition, FUTEX_WAIT_REQUEUE_PI_PRIVATE, 1, nullptr, &lock), EAGAIN);
  CHECK_FAILS(futex(&lock, FUTEX_WAIT_REQUEUE_PI_PRIVATE, 0, nullptr, &lock), EINVAL);
  CHECK_FAILS(futex(&condition, FUTEX_CMP_REQUEUE_PI_PRIVATE, 2, 1, &lock, 0), EINVAL);
  CHECK_FAILS(futex(&lock, FUTEX_CMP_REQUEUE_PI_PRIVATE, 1, 1, &lock, 0), EINVAL);
  CHECK_FAILS(futex(&condition, FUTEX_CMP_REQUEUE_PI_PRIVATE, 1, 1, &lock, 9), EAGAIN);
  check_lasts_briefly([] {
    const timespec deadline = after_ms(CLOCK_MONOTONIC, kBriefMs);
    CHECK_FAILS(futex(&condition, FUTEX_WAIT_REQUEUE_PI_PRIVATE, 0, &deadline, &lock), ETIMEDOUT);
  });
}

THREAD_CASE(exit_walks_the_robust_list) {
  static struct {
    robust_list link;
    Word word;
  } owned, foreign, pending;
  static robust_list_head head{{&owned.link}, sizeof(robust_list), &pending.link};
  join(start([] {
    owned.link.next = &foreign.link;
    foreign.link.next = &head.list;
    owned.word = gettid() | FUTEX_WAITERS;
    pending.word = gettid();
    foreign.word = getpid();
    CHECK_FAILS(syscall(SYS_set_robust_list, &head, 1), EINVAL);
    CHECK_EQUAL(syscall(SYS_set_robust_list, &head, sizeof head), 0);
    for (const pid_t tid : {0, gettid()}) {
      robust_list_head* registered = nullptr;
      size_t size = 0;
      CHECK_EQUAL(syscall(SYS_get_robust_list, tid, &registered, &size), 0);
      CHECK(registered == &head && size == sizeof head);
    }
  }));
  CHECK_EQUAL(owned.word, FUTEX_OWNER_DIED | FUTEX_WAITERS);
  CHECK_EQUAL(pending.word, FUTEX_OWNER_DIED);
  CHECK_EQUAL(foreign.word, getpid());
}
