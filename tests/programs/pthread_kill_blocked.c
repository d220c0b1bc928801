// pthread_kill runs the handler on the target thread while it is blocked in read. The read
// fails with EINTR without SA_RESTART and carries on with it.

#include "tests/programs/support/program.h"

static int fds[2];
static __thread volatile int is_target;
static atomic_int started, handled, finished;

static void on_usr1(int sig) {
  CHECK_THAT(sig == SIGUSR1 && is_target, "the handler ran on the wrong thread");
  handled++;
}

static void* reader(void* restart) {
  char byte;
  is_target = 1;
  started = 1;
  ssize_t got = read(fds[0], &byte, 1);
  if (restart)
    CHECK_THAT(got == 1, "read was not restarted despite SA_RESTART");
  else
    CHECK_THAT(got == -1 && errno == EINTR, "read did not fail with EINTR");
  finished = 1;
  return nullptr;
}

CASE(handler_runs_on_the_target) {
  CHECK_THAT(pipe(fds) == 0 && !is_target, "pipe failed");
  for (long restart = 0; restart < 2; restart++) {
    struct sigaction action = {.sa_handler = on_usr1, .sa_flags = restart ? SA_RESTART : 0};
    sigaction(SIGUSR1, &action, nullptr);
    started = handled = finished = 0;
    pthread_t thread = start(reader, restart);
    while (restart ? handled < 5 : !finished) {
      usleep(5000);
      if (started) pthread_kill(thread, SIGUSR1);
    }
    CHECK_THAT(!restart || write(fds[1], "x", 1) == 1, "write failed");
    join(thread);
  }
}
