// A collector that tracks dirty pages protects them against writes, and its SIGSEGV handler lifts
// the protection. That handler also serves the writes that waits and wakes make to their objects.
#include <semaphore.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/locks.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

constexpr size_t kPage = 4096;

// A page for each, so that a fault on one leaves the others protected.
struct Heap {
  alignas(kPage) pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  alignas(kPage) pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
  alignas(kPage) pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
  alignas(kPage) pthread_barrier_t barrier{};
  alignas(kPage) sem_t semaphore{};
} heap;

std::atomic<int> faults;

void mark_dirty(int, siginfo_t* info, void*) {
  const size_t offset = static_cast<char*>(info->si_addr) - reinterpret_cast<char*>(&heap);
  CHECK(offset < sizeof heap && info->si_code == SEGV_ACCERR);
  char* page = reinterpret_cast<char*>(&heap) + offset / kPage * kPage;
  CHECK_EQUAL(mprotect(page, kPage, PROT_READ | PROT_WRITE), 0);
  ++faults;
}

void protect() {
  handle(SIGSEGV, mark_dirty);
  CHECK_EQUAL(mprotect(&heap, sizeof heap, PROT_READ), 0);
}

// `wait` begins on protected pages. They are protected again while it sleeps, for `wake` and for
// the rest of the wait.
template <class Wait, class Wake>
void check_wakes(const Wait& wait, const Wake& wake) {
  const int before = faults;
  std::atomic<pid_t> tid{};
  const pthread_t waiter = start([&] {
    protect();
    tid = gettid();
    wait();
  });
  WAIT_UNTIL(tid != 0 && is_asleep(tid));
  protect();
  wake(waiter);
  join(waiter);
  CHECK(faults > before);
}

// With a deadline in the past, and with one that it sleeps for while the pages are protected again.
template <class Wait>
void check_times_out(const Wait& wait) {
  protect();
  wait(timespec{1, 0});
  const pthread_t collector = soon([] { protect(); });
  protect();
  check_lasts_briefly([&] { wait(after_ms(CLOCK_REALTIME, 3 * kBriefMs)); });
  join(collector);
  CHECK(faults > 0);
}

void wait_for_cond(const bool& ready) {
  lock(heap.mutex);
  protect();
  while (!ready) CHECK_EQUAL(pthread_cond_wait(&heap.cond, &heap.mutex), 0);
  unlock(heap.mutex);
}

void check_semaphore_still_works() {
  int value = -1;
  CHECK(sem_getvalue(&heap.semaphore, &value) == 0 && value == 0);
  check_wakes([] { CHECK_EQUAL(sem_wait(&heap.semaphore), 0); },
              [](pthread_t) { CHECK_EQUAL(sem_post(&heap.semaphore), 0); });
}

}  // namespace

THREAD_CASE(cond_wait_times_out) {
  for (const int type : {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_RECURSIVE}) {
    initialize(heap.mutex, {type});
    lock(heap.mutex);
    check_times_out([](const timespec& deadline) {
      CHECK_EQUAL(pthread_cond_timedwait(&heap.cond, &heap.mutex, &deadline), ETIMEDOUT);
    });
    join(start([] { CHECK_EQUAL(pthread_mutex_trylock(&heap.mutex), EBUSY); }));
    unlock(heap.mutex);
  }
}

THREAD_CASE(cond_wait_is_woken) {
  for (const auto wake : {pthread_cond_signal, pthread_cond_broadcast}) {
    bool ready = false;
    check_wakes([&] { wait_for_cond(ready); },
                [&](pthread_t) {
                  lock(heap.mutex);
                  ready = true;
                  unlock(heap.mutex);
                  protect();
                  CHECK_EQUAL(wake(&heap.cond), 0);
                });
  }
}

THREAD_CASE(cond_wait_is_cancelled) {
  const auto wait = [] {
    pthread_cleanup_push([](void*) { unlock(heap.mutex); }, nullptr);
    wait_for_cond(false);
    pthread_cleanup_pop(0);
  };
  check_wakes(wait, pthread_cancel);
  CHECK_EQUAL(pthread_mutex_trylock(&heap.mutex), 0);
}

THREAD_CASE(semaphore_wait_is_woken) {
  sem_init(&heap.semaphore, 0, 1);
  protect();
  CHECK_EQUAL(sem_wait(&heap.semaphore), 0);
  check_semaphore_still_works();
}

THREAD_CASE(semaphore_wait_times_out) {
  sem_init(&heap.semaphore, 0, 0);
  check_times_out([](const timespec& deadline) {
    CHECK_FAILS(sem_timedwait(&heap.semaphore, &deadline), ETIMEDOUT);
  });
  check_semaphore_still_works();
}

// No post lifts the protection, so the waiter itself faults as it leaves.
THREAD_CASE(semaphore_wait_is_interrupted_or_cancelled) {
  sem_init(&heap.semaphore, 0, 0);
  handle(SIGUSR1, note);
  check_wakes([] { CHECK_FAILS(sem_wait(&heap.semaphore), EINTR); },
              [](pthread_t waiter) { pthread_kill(waiter, SIGUSR1); });
  check_wakes(
      [] {
        sem_wait(&heap.semaphore);
        FAIL("the wait was not cancelled");
      },
      pthread_cancel);
  check_semaphore_still_works();
}

THREAD_CASE(mutex_is_handed_over) {
  for (const int type : {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_RECURSIVE}) {
    initialize(heap.mutex, {type});
    protect();
    lock(heap.mutex);
    check_wakes(
        [] {
          lock(heap.mutex);
          unlock(heap.mutex);
        },
        [](pthread_t) { unlock(heap.mutex); });
  }
}

THREAD_CASE(mutex_wait_times_out) {
  join(start([] { lock(heap.mutex); }));
  check_times_out([](const timespec& deadline) {
    CHECK_EQUAL(pthread_mutex_timedlock(&heap.mutex, &deadline), ETIMEDOUT);
  });
}

THREAD_CASE(rwlock_is_handed_over) {
  CHECK_EQUAL(pthread_rwlock_wrlock(&heap.rwlock), 0);
  check_wakes([] { CHECK_EQUAL(pthread_rwlock_rdlock(&heap.rwlock), 0); },
              [](pthread_t) { CHECK_EQUAL(pthread_rwlock_unlock(&heap.rwlock), 0); });
}

THREAD_CASE(barrier_opens) {
  pthread_barrier_init(&heap.barrier, nullptr, 2);
  std::atomic<int> serial{};
  const auto arrive = [&] { serial += pthread_barrier_wait(&heap.barrier) != 0; };
  for (int round = 1; round <= 3; ++round) {
    check_wakes(arrive, [&](pthread_t) { arrive(); });
    CHECK_EQUAL(serial, round);
  }
}

// The protection may come between any two instructions of a wait or a wake.
THREAD_CASE(collector_runs_beside_every_kind_of_wait) {
  constexpr int kThreads = 4;
  constexpr int kRounds = 300;
  pthread_barrier_init(&heap.barrier, nullptr, kThreads);
  sem_init(&heap.semaphore, 0, 0);
  std::atomic<bool> over{};
  const pthread_t collector = start([&] {
    for (; !over; usleep(20)) protect();
  });
  int count = 0;
  Threads(kThreads, [&](int index) {
    for (int round = 0; round < kRounds; ++round) {
      if (round % kThreads == index) protect();
      lock(heap.mutex);
      while (count % kThreads != index) CHECK_EQUAL(pthread_cond_wait(&heap.cond, &heap.mutex), 0);
      ++count;
      CHECK_EQUAL(pthread_cond_broadcast(&heap.cond), 0);
      unlock(heap.mutex);
      CHECK_EQUAL(index % 2 == 0 ? sem_wait(&heap.semaphore) : sem_post(&heap.semaphore), 0);
      pthread_barrier_wait(&heap.barrier);
    }
  }).join();
  over = true;
  join(collector);
  CHECK(count == kThreads * kRounds && faults >= kRounds);
}
