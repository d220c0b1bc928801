// Recursive, error-checking, priority-inheriting and write locks know their owner across sleeps,
// and a robust mutex reports that its owner ended while holding it.

#include "tests/programs/support/program.h"

enum { THREADS = 8 };
static pthread_mutex_t mutexes[3] = {PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                     PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};
static pthread_mutex_t robust;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static atomic_int holders[4];

static void* worker(void* arg) {
  for (long i = (long)arg; i < (long)arg + 40; i++) {
    int k = i % 4;
    CHECK_THAT(!(k < 3 ? pthread_mutex_lock(&mutexes[k]) : pthread_rwlock_wrlock(&rwlock)),
               "locking failed for a thread that was not the owner");
    CHECK_THAT(++holders[k] == 1, "two threads held one lock");
    usleep(200);
    holders[k]--;
    CHECK_THAT(!(k < 3 ? pthread_mutex_unlock(&mutexes[k]) : pthread_rwlock_unlock(&rwlock)),
               "the owner was not allowed to unlock");
  }
  return NULL;
}

static void* abandon(void* arg) {
  CHECK_THAT(pthread_mutex_lock(&robust) == 0, "could not lock the robust mutex");
  return arg;
}

CASE(locks_know_their_owner) {
  pthread_mutexattr_t attr;
  pthread_mutexattr_init(&attr);
  pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
  CHECK_THAT(pthread_mutex_init(&robust, &attr) == 0, "no robust mutexes");
  pthread_mutexattr_init(&attr);
  pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
  CHECK_THAT(pthread_mutex_init(&mutexes[2], &attr) == 0, "no priority-inheriting mutexes");
  run_threads(THREADS, worker);
  join(start(abandon, 0));
  CHECK_THAT(pthread_mutex_trylock(&robust) == EOWNERDEAD, "the dead owner was not reported");
}
