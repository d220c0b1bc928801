// Threads that change their kernel state and restore it. See tests/preload/unbinding.cpp.
#include <linux/mempolicy.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "tests/programs/support/processes.h"

namespace {

constexpr int kTurns = 20'000;

void pin_and_release(pthread_t thread) {
  cpu_set_t all;
  cpu_set_t one{};
  CHECK_EQUAL(pthread_getaffinity_np(thread, sizeof all, &all), 0);
  if (CPU_COUNT(&all) == 1) skip("needs two CPUs");
  CPU_SET(sched_getcpu(), &one);
  CHECK_EQUAL(pthread_setaffinity_np(thread, sizeof one, &one), 0);
  CHECK_EQUAL(pthread_setaffinity_np(thread, sizeof all, &all), 0);
}

void set_policy(int policy) {
  const sched_param none{};
  CHECK_EQUAL(sched_setscheduler(0, policy, &none), 0);
}

// With a new thread, which would inherit a binding.
void take_turns() {
  sem_t turns[2];
  sem_init(&turns[0], 0, 1);
  sem_init(&turns[1], 0, 0);
  const auto play = [&](int side) {
    for (int turn = 0; turn < kTurns; ++turn) {
      CHECK(sem_wait(&turns[side]) == 0 && sem_post(&turns[1 - side]) == 0);
    }
  };
  const pthread_t other = start([&] { play(1); });
  play(0);
  join(other);
}

}  // namespace

ROLE(own_affinity) {
  join(start([] {
    for (int round = 0; round < 100; ++round) pin_and_release(pthread_self());
    take_turns();
  }));
}

// A signal for the process must still find it afterwards.
ROLE(affinity_of_main) {
  static std::atomic<bool> handled;
  join(start([] {}));
  signal(SIGUSR1, [](int) { handled = true; });
  pin_and_release(pthread_self());
  take_turns();
  CHECK_EQUAL(kill(getpid(), SIGUSR1), 0);
  while (!handled) usleep(1000);
}

ROLE(affinity_of_another) {
  sem_t released;
  sem_init(&released, 0, 0);
  const pthread_t other = start([&] {
    sem_wait(&released);
    getppid();
    take_turns();
  });
  pin_and_release(other);
  sem_post(&released);
  join(other);
}

ROLE(policy) {
  join(start([] {
    set_policy(SCHED_BATCH);
    set_policy(SCHED_OTHER);
    take_turns();
  }));
}

ROLE(memory_policy) {
  join(start([] {
    if (syscall(SYS_set_mempolicy, MPOL_LOCAL, nullptr, 0) != 0) skip("needs NUMA policies");
    CHECK_EQUAL(syscall(SYS_set_mempolicy, MPOL_DEFAULT, nullptr, 0), 0);
    take_turns();
  }));
}

ROLE(one_of_two) {
  join(start([] {
    set_policy(SCHED_BATCH);
    pin_and_release(pthread_self());
    join(start([] { CHECK_EQUAL(sched_getscheduler(0), SCHED_BATCH); }));
  }));
}
