// After main calls pthread_exit, its key destructors run, it can be joined and other threads go
// on. When the last one ends the process exits with status 0 and runs atexit handlers.

#include "tests/programs/support/program.h"

enum { THREADS = 6 };
static pthread_t main_thread;
static atomic_int finished, destructed;

static void destruct(void* value) { destructed = value != NULL; }

static void report(void) {
  CHECK_THAT(finished == THREADS, "the process exited before its threads had finished");
  puts("ok");
}

static void* worker(void* arg) {
  pthread_detach(pthread_self());
  if (!arg) {
    void* result = NULL;
    CHECK_THAT(pthread_join(main_thread, &result) == 0, "could not join the main thread");
    CHECK_THAT(result == &main_thread, "wrong exit value from the main thread");
    CHECK_THAT(destructed, "the main thread's key destructor did not run");
  }
  usleep(20000 + 5000 * (long)arg);
  finished++;
  return NULL;
}

CASE(process_outlives_main) {
  main_thread = pthread_self();
  pthread_key_t key;
  pthread_key_create(&key, destruct);
  pthread_setspecific(key, &main_thread);
  atexit(report);
  for (long i = 0; i < THREADS; i++) start(worker, i);
  pthread_exit(&main_thread);
}
