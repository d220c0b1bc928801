// Full-width vector registers (SSE, AVX or AVX-512, whichever is widest here) survive losing
// the CPU in the middle of a loop that makes no calls.

#include "tests/programs/support/program.h"

enum { THREADS = 6 };
static atomic_int started, stop;

#define DEFINE_LOOP(name, isa, lanes)                                                      \
  __attribute__((target(isa))) static void name(long id) {                                 \
    long __attribute__((vector_size(8 * lanes))) sum = {0}, step = {0};                    \
    for (int i = 0; i < lanes; i++) step[i] = id * 100 + i + 1;                            \
    long rounds = 0;                                                                       \
    for (started++; !stop; rounds++) {                                                     \
      sum += step;                                                                         \
      __asm__ volatile("" : "+v"(sum), "+v"(step)); /* Keep both in registers. */          \
    }                                                                                      \
    for (int i = 0; i < lanes; i++)                                                        \
      CHECK_THAT(sum[i] == rounds * (id * 100 + i + 1), "a vector register lane changed"); \
  }
DEFINE_LOOP(loop_sse, "sse2", 2)
DEFINE_LOOP(loop_avx, "avx2", 4)
DEFINE_LOOP(loop_avx512, "avx512f", 8)

static void* worker(void* arg) {
  if (__builtin_cpu_supports("avx512f"))
    loop_avx512((long)arg);
  else if (__builtin_cpu_supports("avx2"))
    loop_avx((long)arg);
  else
    loop_sse((long)arg);
  return NULL;
}

CASE(survive_losing_the_cpu) {
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++) threads[i] = start(worker, i);
  WAIT_UNTIL(started == THREADS);
  usleep(100000);
  stop = 1;
  for (int i = 0; i < THREADS; i++) join(threads[i]);
}
