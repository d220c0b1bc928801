// errno, __thread variables and key values stay private to a thread, at a fixed address,
// however often it sleeps or yields.

#include "tests/programs/support/program.h"

enum { THREADS = 16 };
static __thread long mine = -1;
static pthread_key_t key;

static void* worker(void* arg) {
  long id = (long)arg;
  volatile int* err = &errno;  // Compilers keep these addresses across calls.
  volatile long* slot = &mine;
  CHECK_THAT(*slot == -1, "a new thread did not get a fresh __thread variable");
  *slot = id;
  pthread_setspecific(key, &id);
  for (int i = 0; i < 100; i++) {
    *err = 1000 + id;
    if (i % 4)
      usleep(100);
    else
      sched_yield();
    CHECK_THAT(*err == 1000 + id, "errno changed while the thread was not running");
    CHECK_THAT(*slot == id, "another thread overwrote a __thread variable");
    CHECK_THAT(pthread_getspecific(key) == &id, "a key has another thread's value");
    CHECK_THAT(close(-1) == -1 && *err == EBADF, "libc set errno at a different address");
  }
  return nullptr;
}

CASE(storage_is_per_thread) {
  pthread_key_create(&key, nullptr);
  for (int wave = 0; wave < 2; wave++) {  // The second wave gets recycled stacks.
    run_threads(THREADS, worker);
  }
  CHECK_THAT(mine == -1, "a worker changed the main thread's __thread variable");
}
