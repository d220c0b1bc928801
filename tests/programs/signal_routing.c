// Signal masks are per thread and inherited. A signal sent to the process reaches the one thread
// that has it unblocked, or the one waiting for it in sigwait.

#include "tests/programs/support/program.h"

enum { THREADS = 8, HANDLES = 3, WAITS = 5 };
static pthread_barrier_t ready;
static _Atomic pthread_t handled_by;
static atomic_int waited;

static void on_usr1(int sig) { handled_by = sig == SIGUSR1 ? pthread_self() : 0; }

static void* worker(void* arg) {
  long id = (long)arg;
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, id == HANDLES ? SIGUSR1 : SIGUSR2);
  if (id == HANDLES) pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  pthread_barrier_wait(&ready);
  int sig;
  if (id == WAITS) waited = sigwait(&set, &sig) == 0 ? sig : -1;
  if (id == 0) {
    usleep(20000);
    kill(getpid(), SIGUSR1);
    kill(getpid(), SIGUSR2);
  }
  WAIT_UNTIL(handled_by && waited);
  pthread_sigmask(SIG_SETMASK, nullptr, &set);
  CHECK_THAT(sigismember(&set, SIGUSR1) == (id != HANDLES), "a mask leaked between threads");
  CHECK_THAT(!!pthread_equal(handled_by, pthread_self()) == (id == HANDLES), "wrong thread got it");
  CHECK_THAT(waited == SIGUSR2, "sigwait returned the wrong signal");
  return nullptr;
}

CASE(reaches_the_thread_that_wants_it) {
  signal(SIGUSR1, on_usr1);
  sigset_t both;
  sigemptyset(&both);
  sigaddset(&both, SIGUSR1);
  sigaddset(&both, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &both, nullptr);
  pthread_barrier_init(&ready, nullptr, THREADS);
  run_threads(THREADS, worker);
}
