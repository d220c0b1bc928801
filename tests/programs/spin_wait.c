// Threads that spin without any call, or on a spin lock whose holder sleeps, do not starve
// the others, even with all signals blocked.

#include "tests/programs/support/program.h"

enum { THREADS = 5, ROUNDS = 3 };
static atomic_long turn;
static pthread_spinlock_t lock;
static int holders;

static void* worker(void* arg) {
  sigset_t mask;
  sigfillset(&mask);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  for (long round = 0; round < ROUNDS; round++) {
    while (turn != round * THREADS + THREADS - 1 - (long)arg) continue;
    turn++;
  }
  pthread_spin_lock(&lock);
  CHECK_THAT(++holders == 1, "two threads held the spin lock");
  usleep(2000);
  holders--;
  pthread_spin_unlock(&lock);
  return nullptr;
}

CASE(spinners_starve_nobody) {
  pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
  run_threads(THREADS, worker);
}
