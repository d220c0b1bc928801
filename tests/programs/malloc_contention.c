// malloc and free stay correct when more threads than cores lose the CPU inside them and
// free each other's blocks.

#include "tests/programs/support/program.h"

enum { THREADS = 8, SLOTS = 256 };
static _Atomic(size_t*) slots[SLOTS];

static void* worker(void* arg) {
  unsigned seed = (unsigned)(long)arg;
  for (double end = now_ms(CLOCK_MONOTONIC) + 200; now_ms(CLOCK_MONOTONIC) < end;) {
    for (int i = 0; i < 200; i++) {
      size_t words = 3 + rand_r(&seed) % (i % 2 ? 16 : 2000);
      size_t* block = malloc(words * sizeof *block);
      CHECK_THAT(block != NULL, "malloc failed");
      block[0] = words;
      block[1] = block[words - 1] = (size_t)block ^ words;
      block = atomic_exchange(&slots[rand_r(&seed) % SLOTS], block);
      if (!block) continue;
      words = block[0];
      CHECK_THAT(block[1] == ((size_t)block ^ words) && block[words - 1] == block[1],
                 "a live heap block was overwritten");
      free(block);
    }
  }
  return NULL;
}

CASE(heap_stays_intact) { run_threads(THREADS, worker); }
