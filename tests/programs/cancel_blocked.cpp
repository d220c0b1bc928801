// pthread_cancel ends threads blocked in read, poll, sleep or a condition wait. Destructors run,
// and a condition waiter owns its mutex again while it unwinds.
#include <poll.h>

#include "tests/programs/support/program.h"

constexpr long THREADS = 8;
static int fds[2];
static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static std::atomic<int> unwound;

struct Cleanup {
  bool unlock;
  ~Cleanup() {
    CHECK_THAT(!unlock || !pthread_mutex_unlock(&mutex), "the mutex was not held while unwinding");
    unwound++;
  }
};

static void* worker(void* arg) {
  long kind = reinterpret_cast<long>(arg) % 4;
  Cleanup cleanup{kind == 3};
  char byte;
  pollfd readable{fds[0], POLLIN, 0};
  if (kind == 0)
    CHECK_THAT(read(fds[0], &byte, 1) == 1, "read returned instead of being cancelled");
  else if (kind == 1)
    poll(&readable, 1, -1);
  else if (kind == 2)
    sleep(60);
  else
    for (pthread_mutex_lock(&mutex);;) pthread_cond_wait(&never, &mutex);
  return nullptr;
}

CASE(blocked_threads_unwind) {
  CHECK_THAT(pipe(fds) == 0, "pipe failed");
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++) threads[i] = start(worker, i);
  usleep(50000);
  for (pthread_t thread : threads) {
    void* result = nullptr;
    CHECK_THAT(!pthread_cancel(thread) && !pthread_join(thread, &result), "cancel or join failed");
    CHECK_THAT(result == PTHREAD_CANCELED, "join did not report PTHREAD_CANCELED");
  }
  CHECK_THAT(unwound == THREADS, "cancellation skipped destructors");
}
