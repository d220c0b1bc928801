// A threaded program that needs nothing of glibc's or of the test programs' support, so that tests
// can link it in unusual ways. It says how it was loaded and what its threads are.
// NOLINTBEGIN(modernize-use-nullptr): musl-gcc may wrap a compiler from before C23
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 100 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t finished, never;
static long turns;

static void check(int passed, const char* what) {
  if (passed) return;
  fprintf(stderr, "failed: %s\n", what);
  exit(1);
}

static void* take_turns(void* index) {
  for (int round = 0; round < ROUNDS; round++) {
    check(pthread_mutex_lock(&mutex) == 0, "lock");
    while (turns % THREADS != (long)index) check(pthread_cond_wait(&changed, &mutex) == 0, "wait");
    turns++;
    check(pthread_cond_broadcast(&changed) == 0 && pthread_mutex_unlock(&mutex) == 0, "unlock");
    pthread_barrier_wait(&barrier);
  }
  check(usleep(5000) == 0 && sem_post(&finished) == 0, "post");
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  return (void*)(long)(~clock >> 3);  // glibc's id for the thread
}

static void* wait_for_ever(void* unused) {
  sem_wait(&never);
  return unused;
}

static int is_mapped(const char* path) {
  char* real = realpath(path, NULL);
  FILE* maps = fopen("/proc/self/maps", "r");
  check(real != NULL && maps != NULL, "open");
  int found = 0;
  for (char line[4400]; fgets(line, sizeof line, maps);) found |= strstr(line, real) != NULL;
  fclose(maps);
  free(real);
  return found;
}

// Its argument is the path of a library to look for.
int main(int argc, char** argv) {
  check(argc == 2, "one argument");
  pthread_barrier_init(&barrier, NULL, THREADS);
  sem_init(&finished, 0, 0);
  sem_init(&never, 0, 0);
  pthread_t threads[THREADS];
  void* result = NULL;
  check(pthread_create(threads, NULL, wait_for_ever, NULL) == 0, "create");
  check(pthread_cancel(threads[0]) == 0 && pthread_join(threads[0], &result) == 0, "cancel");
  check(result == PTHREAD_CANCELED, "cancelled");
  for (long i = 0; i < THREADS; i++) {
    check(pthread_create(&threads[i], NULL, take_turns, (void*)i) == 0, "create");
  }
  for (int i = 0; i < THREADS; i++) {
    check(sem_wait(&finished) == 0 && pthread_join(threads[i], &result) == 0, "join");
  }
  check(turns == THREADS * ROUNDS, "turns");
  // A fiber's id lies above every id that the kernel can give.
  printf("%s, %s, %s\n", getauxval(AT_SECURE) ? "secure" : "ordinary",
         is_mapped(argv[1]) ? "loaded" : "not loaded",
         (long)result >= 1L << 22 ? "fibers" : "kernel threads");
}
// NOLINTEND(modernize-use-nullptr)
