// SIGURG belongs to the program: it starts with the default action, its handler runs once for
// each one sent and never otherwise, and handling it does not affect scheduling.

#include "tests/programs/support/program.h"

enum { THREADS = 5 };
static atomic_int seen, stop;

static void on_urgent(int sig) { seen += sig == SIGURG; }

static void* spinner(void* arg) {
  while (!stop) continue;
  return arg;
}

CASE(sigurg_belongs_to_the_program) {
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++) threads[i] = start(spinner, i);
  struct sigaction action = {.sa_handler = on_urgent}, old;
  sigaction(SIGURG, &action, &old);
  CHECK_THAT(old.sa_handler == SIG_DFL, "SIGURG already had a handler");
  usleep(150000);
  CHECK_THAT(seen == 0, "the handler ran though nobody sent SIGURG");
  for (int sent = 1; sent <= 6; sent++) {
    if (sent % 2)
      kill(getpid(), SIGURG);
    else
      pthread_kill(threads[sent % THREADS], SIGURG);
    WAIT_UNTIL(seen >= sent);
  }
  signal(SIGURG, SIG_IGN);
  usleep(50000);
  stop = 1;
  for (int i = 0; i < THREADS; i++) join(threads[i]);
  CHECK_THAT(seen == 6, "the handler ran more often than SIGURG was sent");
}
