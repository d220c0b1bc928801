// Loads that no fair scheduler minds, and that each need one part of weft's. The tests of those
// parts run them too, and read the counters.
#include <semaphore.h>
#include <sys/file.h>
#include <sys/resource.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/futex.h"
#include "tests/programs/support/locks.h"

namespace {

std::atomic<bool> released;

// `spin` can end only if another thread runs after it has begun.
template <class Spin>
void spin_beside_a_neighbour(const Spin& spin) {
  std::atomic<bool> spinning{};
  const pthread_t neighbour = start([&] {
    WAIT_UNTIL(spinning);
    released = true;
  });
  spinning = true;
  spin();
  join(neighbour);
}

// Two threads that wake each other until released, so that one of them is always ready.
template <class Meanwhile>
void beside_a_busy_pair(const Meanwhile& meanwhile) {
  sem_t turns[2];
  for (const int side : {0, 1}) sem_init(&turns[side], 0, side);
  std::atomic<int> exchanges{};
  const Threads pair(2, [&](int side) {
    for (bool last = false; !last; ++exchanges) {
      sem_wait(&turns[side]);
      last = released;
      sem_post(&turns[1 - side]);
    }
  });
  while (exchanges < 100) sched_yield();
  meanwhile();
  released = true;
  pair.join();
}

}  // namespace

CASE(spin_in_a_loop) {
  spin_beside_a_neighbour([] { spin_until(released); });
}

// With no room to queue it, the kernel delivers a signal without saying who sent it.
CASE(spin_while_no_signal_can_be_queued) {
  const rlimit none{};
  CHECK_EQUAL(setrlimit(RLIMIT_SIGPENDING, &none), 0);
  for (int round = 0; round < 3; ++round) {
    released = false;
    spin_beside_a_neighbour([] { spin_until(released); });
  }
}

CASE(spin_in_one_instruction) {
  // The loop is a jump to itself, until the neighbour changes where it leads.
  static std::atomic<const void*> target;
  const pthread_t neighbour = start([] {
    WAIT_UNTIL(target != nullptr);
    target = static_cast<const char*>(target.load()) + 2;
  });
  asm volatile("lea 1f(%%rip), %%rdx; mov %%rdx, (%0); 1: jmp *(%0)"
               :
               : "a"(&target)
               : "rdx", "memory");
  CHECK(join(neighbour) == nullptr);
}

CASE(spin_inside_libc) {
  pthread_spinlock_t lock;
  pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
  pthread_spin_lock(&lock);
  const pthread_t neighbour = soon([&] { pthread_spin_unlock(&lock); });
  CHECK_EQUAL(pthread_spin_lock(&lock), 0);
  join(neighbour);
}

CASE(spin_on_calls_that_never_block) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  Word word{};
  spin_beside_a_neighbour([&] {
    while (!released) {
      lock(mutex);
      CHECK(wake(word) == 0 && getppid() > 0);
      unlock(mutex);
    }
  });
}

CASE(yield_lets_a_neighbour_run) {
  spin_beside_a_neighbour([] {
    while (!released) CHECK_EQUAL(sched_yield(), 0);
  });
}

CASE(busy_pair_starves_no_new_thread) {
  std::atomic<int> ran{};
  // More than a P's own queue holds.
  beside_a_busy_pair([&] { Threads(1000, [&](int) { ++ran; }).join(); });
  CHECK_EQUAL(ran, 1000);
}

CASE(busy_pair_starves_no_sleeper_or_reader) {
  beside_a_busy_pair([] {
    const Channel channel = make_unix_pair();
    put_soon(channel.out);
    CHECK_EQUAL(take(channel.in), 'x');
  });
}

// Without preemption, the new threads can run only if another P takes them from their creator's.
CASE(creator_spins_until_its_threads_have_run) {
  std::atomic<int> ran{};
  const Threads threads(100, [&](int) { ++ran; });
  while (ran < 100) continue;
  threads.join();
  CHECK_EQUAL(ran, 100);
}

// No poller can watch a file lock.
CASE(block_in_the_kernel_a_hundred_times) {
  const int holder = open("lock", O_CREAT | O_RDWR, 0600);
  const int waiter = open("lock", O_RDWR);
  unlink("lock");
  for (int round = 0; round < 100; ++round) {
    CHECK_EQUAL(flock(holder, LOCK_EX), 0);
    std::atomic<bool> about_to_block{};
    const pthread_t releaser = start([&] {
      WAIT_UNTIL(about_to_block);
      flock(holder, LOCK_UN);
    });
    about_to_block = true;
    CHECK_EQUAL(flock(waiter, LOCK_EX), 0);
    flock(waiter, LOCK_UN);
    join(releaser);
  }
}
