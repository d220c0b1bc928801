// A process-shared mutex and condition variable exclude and wake threads in another process.
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/programs/support/program.h"

enum { THREADS = 4, ROUNDS = 50 };
static struct {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  long turn;
}* shared;

static void* worker(void* arg) {
  for (int i = 0; i < ROUNDS; i++) {
    CHECK_THAT(pthread_mutex_lock(&shared->mutex) == 0, "lock failed");
    while (shared->turn % (2 * THREADS) != (long)arg)
      CHECK_THAT(pthread_cond_wait(&shared->changed, &shared->mutex) == 0, "wait failed");
    shared->turn++;
    pthread_cond_broadcast(&shared->changed);
    pthread_mutex_unlock(&shared->mutex);
  }
  return NULL;
}

CASE(turns_cross_processes, IN_CHILDREN_TOO) {
  shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK_THAT(shared != MAP_FAILED, "mmap failed");
  pthread_mutexattr_t mutex_attr;
  pthread_mutexattr_init(&mutex_attr);
  pthread_mutexattr_setpshared(&mutex_attr, PTHREAD_PROCESS_SHARED);
  pthread_mutex_init(&shared->mutex, &mutex_attr);
  pthread_condattr_t cond_attr;
  pthread_condattr_init(&cond_attr);
  pthread_condattr_setpshared(&cond_attr, PTHREAD_PROCESS_SHARED);
  pthread_cond_init(&shared->changed, &cond_attr);
  pid_t pid = fork();
  CHECK_THAT(pid >= 0, "fork failed");
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++)
    threads[i] = start(worker, 2 * i + (pid == 0));  // Turns alternate between processes.
  for (int i = 0; i < THREADS; i++) join(threads[i]);
  if (pid == 0) _exit(0);
  int status;
  CHECK_THAT(waitpid(pid, &status, 0) == pid && status == 0, "the child failed");
  CHECK_THAT(shared->turn == 2 * THREADS * ROUNDS, "turns were lost");
}
