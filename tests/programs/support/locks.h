// Mutexes and condition variables of every kind.
#pragma once

#include "tests/programs/support/program.h"

struct MutexKind {
  int type = PTHREAD_MUTEX_NORMAL;
  bool robust = false;
  bool inherits_priority = false;
  bool shared = false;
};

inline void initialize(pthread_mutex_t& mutex, const MutexKind& kind) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, kind.type);
  if (kind.robust) pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  if (kind.inherits_priority) pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
  if (kind.shared) pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  CHECK_EQUAL(pthread_mutex_init(&mutex, &attributes), 0);
}

inline void lock(pthread_mutex_t& mutex) { CHECK_EQUAL(pthread_mutex_lock(&mutex), 0); }
inline void unlock(pthread_mutex_t& mutex) { CHECK_EQUAL(pthread_mutex_unlock(&mutex), 0); }

// Takes over a robust mutex whose owner has ended or is about to.
inline void recover(pthread_mutex_t& mutex) {
  CHECK_EQUAL(pthread_mutex_lock(&mutex), EOWNERDEAD);
  CHECK_EQUAL(pthread_mutex_consistent(&mutex), 0);
  unlock(mutex);
}

// A condition variable that knows how many threads are inside a wait.
struct Monitor {
  // Waits once, so that a spurious wake-up shows.
  void wait() {
    lock(mutex);
    ++waiting;
    CHECK_EQUAL(pthread_cond_wait(&cond, &mutex), 0);
    --waiting;
    unlock(mutex);
  }

  int waiters() {
    lock(mutex);
    const int count = waiting;
    unlock(mutex);
    return count;
  }

  pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
  int waiting = 0;
};

// To be copied. A wait with a plain mutex may take another path than one with a mutex that checks.
inline const Monitor kPlainMonitor{PTHREAD_MUTEX_INITIALIZER};
inline const Monitor kMonitors[] = {kPlainMonitor, Monitor{}};

// Lets threads through one at a time, in the order of their indices.
struct Turns {
  void take(int index, int threads) {
    lock(mutex);
    while (count % threads != index) CHECK_EQUAL(pthread_cond_wait(&changed, &mutex), 0);
    ++count;
    unlock(mutex);
    pthread_cond_broadcast(&changed);
  }

  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
  int count = 0;
};
