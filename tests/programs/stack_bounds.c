// Threads get the stack they asked for (default, small or caller-supplied), can find its bounds,
// and can keep running with only 1 KiB of it left.

#include "tests/programs/support/program.h"

enum { THREADS = 6, SMALL = 64 << 10 };
static atomic_int at_bottom, stop;
static _Alignas(4096) char supplied[THREADS][SMALL];

static void* worker(void* wanted) {
  pthread_attr_t attr;
  void* low;
  size_t size;
  CHECK_THAT(pthread_getattr_np(pthread_self(), &attr) == 0, "pthread_getattr_np failed");
  pthread_attr_getstack(&attr, &low, &size);
  pthread_attr_destroy(&attr);
  size_t room = (size_t)__builtin_frame_address(0) - (size_t)low;
  CHECK_THAT(room < size, "the thread is not running on the stack reported for it");
  CHECK_THAT(size >= (size_t)wanted, "the stack is smaller than requested");
  volatile char filler[room - 1024];
  for (size_t i = 0; i < sizeof filler; i += 512) filler[i] = 1;
  for (at_bottom++; !stop;) continue;
  return NULL;
}

CASE(stacks_are_as_requested) {
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) {
    pthread_attr_t attr;
    size_t size;
    pthread_attr_init(&attr);
    if (i % 3 == 1) pthread_attr_setstacksize(&attr, SMALL);
    if (i % 3 == 2) pthread_attr_setstack(&attr, supplied[i], SMALL);
    pthread_attr_getstacksize(&attr, &size);
    CHECK_THAT(!pthread_create(&threads[i], &attr, worker, (void*)size), "pthread_create failed");
  }
  WAIT_UNTIL(at_bottom == THREADS);
  usleep(100000);
  stop = 1;
  for (int i = 0; i < THREADS; i++) join(threads[i]);
  for (int i = 0; i < SMALL; i++)
    CHECK_THAT(!supplied[1][i] && !supplied[4][i], "memory below a supplied stack was overwritten");
}
