// A FILE lock excludes other threads while its holder sleeps, and threads blocked inside
// fgets or waiting for the lock do not stop the rest.

#include "tests/programs/support/program.h"

enum { THREADS = 8, LINES = 20 };
static FILE *in, *out;

static void* writer(void* arg) {
  for (int i = 0; i < LINES; i++) {
    flockfile(out);
    fprintf(out, "%ld ", (long)arg);
    usleep(200);
    fprintf(out, "%ld\n", (long)arg);
    fflush(out);
    funlockfile(out);
  }
  return NULL;
}

static void* reader(void* arg) {
  char line[256];
  for (int i = 0, left, right; i < LINES; i++) {
    CHECK_THAT(fgets(line, sizeof line, in) != NULL, "fgets failed on a blocking pipe");
    CHECK_THAT(sscanf(line, "%d %d", &left, &right) == 2 && left == right,
               "output written under flockfile was interleaved");
  }
  return arg;
}

CASE(file_locks_exclude) {
  int fds[2];
  CHECK_THAT(pipe(fds) == 0, "pipe failed");
  in = fdopen(fds[0], "r");
  out = fdopen(fds[1], "w");
  pthread_t threads[2 * THREADS];
  for (long i = 0; i < 2 * THREADS; i++) threads[i] = start(i < THREADS ? reader : writer, i);
  for (int i = 0; i < 2 * THREADS; i++) join(threads[i]);
}
