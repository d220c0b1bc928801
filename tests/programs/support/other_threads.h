// Threads that have ended, that wait or that compute, as the setting of a case.
#pragma once

#include "tests/programs/support/program.h"

// A join returns a little before the kernel lets go of the thread.
inline void wait_until_gone(pid_t tid) { WAIT_UNTIL(tgkill(getpid(), tid, 0) != 0); }

// Runs `body(index)` on `Count` threads, of which nothing is left afterwards.
template <int Count, class Body>
void use_threads(const Body& body) {
  pid_t tids[Count]{};
  Threads(Count, [&](int index) {
    tids[index] = gettid();
    body(index);
  }).join();
  for (const pid_t tid : tids) wait_until_gone(tid);
}

inline void use_a_thread() {
  use_threads<1>([](int) {});
}

inline void* stay_idle(void*) {
  for (;;) pause();
}

inline pthread_t start_idler() { return start(stay_idle, 0); }

struct Sleeper {
  pthread_t thread;
  pid_t tid;
};

// Returns once the new thread has done `prepare` and sleeps in `wait`.
template <class Prepare, class Wait>
Sleeper start_sleeper(const Prepare& prepare, const Wait& wait) {
  std::atomic<pid_t> tid{};
  const pthread_t thread = start([=, &tid] {
    prepare();
    tid = gettid();
    wait();
  });
  while (tid == 0 || !is_asleep(tid)) usleep(100);
  return {thread, tid};
}

template <class Wait>
Sleeper start_sleeper(const Wait& wait) {
  return start_sleeper([] {}, wait);
}

inline pthread_t start_with_stack(void* (*run)(void*), size_t size, size_t guard = 4096) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  CHECK_EQUAL(pthread_attr_setstacksize(&attributes, size), 0);
  CHECK_EQUAL(pthread_attr_setguardsize(&attributes, guard), 0);
  pthread_t thread;
  CHECK_EQUAL(pthread_create(&thread, &attributes, run, nullptr), 0);
  return thread;
}

// Uses this much of the caller's CPU time, nearly all of it outside the kernel.
inline void compute_for(double ms) {
  const double end = now_ms(CLOCK_THREAD_CPUTIME_ID) + ms;
  while (now_ms(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (int i = 0; i < 100'000; ++i) asm volatile("");
  }
}

inline void pin_to_this_cpu() {
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  CHECK_EQUAL(sched_setaffinity(0, sizeof one, &one), 0);
}
