// Locks and waits respect real-time priorities.
#include <semaphore.h>

#include "tests/programs/support/locks.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/proc_text.h"

namespace {

void take_priority(int priority) {
  const sched_param parameters{priority};
  if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameters) != 0)
    skip("needs real-time priorities");
}

int effective_priority() { return -1 - atoi(field_of_stat(text_of("/proc/thread-self/stat"), 18)); }

// Threads begin to `wait` in rising order of priority, and each `wake_one` ends the highest's wait.
template <class Wait, class Wake>
void check_wakes_by_priority(const Wait& wait, const Wake& wake_one) {
  constexpr int kHighest = 3;
  std::atomic<int> woken{};
  for (int priority = 1; priority <= kHighest; ++priority) {
    start_sleeper([=] { take_priority(priority); },
                  [&, priority] {
                    wait();
                    woken = priority;
                  });
  }
  for (int priority = kHighest; priority > 0; --priority) {
    woken = 0;
    wake_one();
    WAIT_UNTIL(woken != 0);
    CHECK_EQUAL(woken, priority);
  }
}

}  // namespace

CASE(priority_lent, GIVEN_BACK("real-time policy"), BOUND("sched_setscheduler")) {
  pthread_mutex_t mutex;
  initialize(mutex, {.inherits_priority = true});
  join(start([&] {
    take_priority(1);
    lock(mutex);
    const Sleeper urgent = start_sleeper([] { take_priority(5); },
                                         [&] {
                                           lock(mutex);
                                           unlock(mutex);
                                         });
    WAIT_UNTIL(effective_priority() == 5);
    unlock(mutex);
    CHECK_EQUAL(effective_priority(), 1);
    join(urgent.thread);
  }));
}

CASE(semaphore_wake_order, GIVEN_BACK("real-time policy"), BOUND("sched_setscheduler")) {
  static sem_t work;
  sem_init(&work, 0, 0);
  check_wakes_by_priority([] { CHECK_EQUAL(sem_wait(&work), 0); }, [] { sem_post(&work); });
}

// A plain mutex may be unlocked by a thread that does not own it.
CASE(mutex_wake_order, GIVEN_BACK("real-time policy"), BOUND("sched_setscheduler")) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  lock(mutex);
  check_wakes_by_priority([] { lock(mutex); }, [] { unlock(mutex); });
}
