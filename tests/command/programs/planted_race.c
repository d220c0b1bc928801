// A race for `weft stress` to find. Numbered jobs run on a thread each, and their results are filed
// in ascending runs, to be merged later. Threads tend to finish in the order of their creation, so
// two or three runs are enough, and the author has allowed ten. Nothing promises that order. Every
// shared access is atomic, so a detector of data races has nothing to report.
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

enum { BATCHES = 3, JOBS = 100, RUNS = 10 };

static long results[JOBS];
static atomic_int finished;

static void* job(void* number) {
  results[finished++] = (long)number;
  return nullptr;
}

static bool file_results(void) {
  long last_of[RUNS] = {0};
  for (int i = 0; i < JOBS; i++) {
    int run = 0;
    while (run < RUNS && last_of[run] > results[i]) run++;
    if (run == RUNS) return false;
    last_of[run] = results[i];
  }
  return true;
}

int main(void) {
  for (int batch = 0; batch < BATCHES; batch++) {
    pthread_t threads[JOBS];
    finished = 0;
    for (long i = 0; i < JOBS; i++) pthread_create(&threads[i], nullptr, job, (void*)i);
    for (long i = 0; i < JOBS; i++) pthread_join(threads[i], nullptr);
    if (!file_results()) {
      puts("a result was lost");
      return 1;
    }
  }
  puts("ok");
}
