// A thread's CPU clock starts near zero, never runs backwards, counts only that thread's work,
// and can be read by other threads.

#include "tests/programs/support/program.h"

enum { THREADS = 4 };
static pthread_barrier_t phase;

static void* worker(void* arg) {
  double last = now_ms(CLOCK_THREAD_CPUTIME_ID);
  CHECK_THAT(last < 25, "a new thread started with CPU time already charged");
  while (last < 50) {
    double next = now_ms(CLOCK_THREAD_CPUTIME_ID);
    CHECK_THAT(next >= last, "a thread's CPU clock ran backwards");
    last = next;
    sched_yield();
    for (volatile int i = 0; i < 2000000; i++) continue;
  }
  pthread_barrier_wait(&phase);
  pthread_barrier_wait(&phase);
  return arg;
}

CASE(counts_only_its_own_thread) {
  pthread_barrier_init(&phase, nullptr, THREADS + 1);
  double before = now_ms(CLOCK_THREAD_CPUTIME_ID);
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++) threads[i] = start(worker, i);
  pthread_barrier_wait(&phase);
  CHECK_THAT(now_ms(CLOCK_THREAD_CPUTIME_ID) - before < 25,
             "a waiting thread was charged CPU time");
  for (int i = 0; i < THREADS; i++) {
    clockid_t clock;
    CHECK_THAT(pthread_getcpuclockid(threads[i], &clock) == 0, "pthread_getcpuclockid failed");
    CHECK_THAT(now_ms(clock) >= 50 && now_ms(clock) < 120, "wrong CPU time for another thread");
  }
  pthread_barrier_wait(&phase);
  for (int i = 0; i < THREADS; i++) join(threads[i]);
}
