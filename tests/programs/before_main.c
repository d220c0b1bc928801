// Threads that are started by constructors and outlive main.
#include <semaphore.h>

#include "tests/programs/support/program.h"

extern sem_t early_thread_may_end;
extern pthread_t early_thread;

static void* return_argument(void* argument) { return argument; }

static void end_early_thread(void) {
  sem_post(&early_thread_may_end);
  CHECK(join(early_thread) == &early_thread_may_end);
  CHECK_EQUAL(join(start(return_argument, 5)), 5);
}

CASE(librarys_thread_is_joined_by_main) { end_early_thread(); }
CASE(librarys_thread_is_joined_at_exit) { CHECK_EQUAL(atexit(end_early_thread), 0); }
