// Every live thread has its own unchanging gettid value, which tgkill accepts, and its own name.
#include <sys/prctl.h>

#include "tests/programs/support/program.h"

enum { THREADS = 12 };
static pid_t tids[THREADS];
static pthread_barrier_t ready;

static void* worker(void* arg) {
  long id = (long)arg;
  char name[16], seen[16];
  snprintf(name, sizeof name, "worker-%d", (int)id % 100);
  CHECK_THAT(pthread_setname_np(pthread_self(), name) == 0, "pthread_setname_np failed");
  tids[id] = gettid();
  pthread_barrier_wait(&ready);
  CHECK_THAT(tids[id] != getpid(), "a worker has the main thread's id");
  for (int i = 0; i < THREADS; i++) {
    CHECK_THAT(i == id || tids[i] != tids[id], "two live threads have the same id");
    CHECK_THAT(tgkill(getpid(), tids[i], 0) == 0, "tgkill does not know a live thread's id");
  }
  for (int i = 0; i < 50; i++) {
    usleep(200);
    CHECK_THAT(gettid() == tids[id], "a thread's id changed");
    CHECK_THAT(syscall(SYS_gettid) == tids[id], "the raw system call disagrees with gettid");
    CHECK_THAT(!prctl(PR_GET_NAME, seen) && !strcmp(seen, name), "a thread's name changed");
  }
  pthread_barrier_wait(&ready);
  return nullptr;
}

CASE(ids_and_names_are_stable) {
  pthread_barrier_init(&ready, nullptr, THREADS);
  run_threads(THREADS, worker);
  CHECK_THAT(gettid() == getpid(), "the main thread's id is not the process id");
}
