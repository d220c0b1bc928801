// No way of keeping some threads busy starves another.
#include <semaphore.h>

#include "tests/programs/support/program.h"

namespace {

std::atomic<bool> finished = false;

// Each round makes a thread runnable behind whatever else is going on.
void start_and_join_often() {
  for (int i = 0; i < 20; ++i) {
    CHECK_EQUAL(usleep(500), 0);
    join(start([](void* nothing) { return nothing; }, 0));
  }
  finished = true;
}

void* spin(void* nothing) {
  spin_until(finished);
  return nothing;
}

void* block_often(void* nothing) {
  const timespec nap{0, 20'000};
  while (!finished) clock_nanosleep(CLOCK_BOOTTIME, 0, &nap, nullptr);
  return nothing;
}

void work_for(double ms) {
  const double until = now_ms(CLOCK_MONOTONIC) + ms;
  while (now_ms(CLOCK_MONOTONIC) < until) continue;
}

void* work_and_sleep(void* nothing) {
  while (!finished) {
    work_for(0.5);
    usleep(50);
  }
  return nothing;
}

}  // namespace

CASE(beside_spinners_and_a_thread_that_blocks_often) {
  for (const auto busy : {spin, spin, block_often}) start(busy, 0);
  start_and_join_often();
}

CASE(beside_threads_that_work_longer_than_they_sleep) {
  for (int i = 0; i < 3; ++i) start(work_and_sleep, 0);
  start_and_join_often();
}

// The pauses sweep the moment at which the woken thread's core gives up looking for work.
CASE(beside_a_waker_that_spins_for_the_answer) {
  static sem_t asked;
  static std::atomic<bool> answered;
  sem_init(&asked, 0, 0);
  start(
      [](void* nothing) {
        while (sem_wait(&asked) == 0) answered = true;
        return nothing;
      },
      0);
  const double until = now_ms(CLOCK_MONOTONIC) + 500;
  for (int round = 0; now_ms(CLOCK_MONOTONIC) < until; ++round) {
    if (round % 2000 == 0) usleep(5000);
    answered = false;
    work_for(0.008 + round * 7919 % 12000 * 1e-6);
    CHECK_EQUAL(sem_post(&asked), 0);
    spin_until(answered);
  }
}
