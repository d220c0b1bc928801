// PR_SET_PDEATHSIG fires when the thread that forked the child ends, and not when other
// threads end.
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/programs/support/program.h"

static pid_t child;

static void* short_lived(void* arg) {
  usleep(2000);
  return arg;
}

static void* forker(void* arg) {
  int fds[2];
  char byte;
  CHECK_THAT(pipe(fds) == 0, "pipe failed");
  CHECK_THAT((child = fork()) >= 0, "fork failed");
  if (child == 0) {
    CHECK_THAT(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0, "prctl failed");
    CHECK_THAT(write(fds[1], "x", 1) == 1, "write failed");
    for (;;) pause();
  }
  CHECK_THAT(read(fds[0], &byte, 1) == 1, "read failed");
  for (int i = 0; i < 20; i++) join(start(short_lived, 0));
  CHECK_THAT(waitpid(child, nullptr, WNOHANG) == 0, "the child died while its creator was alive");
  return arg;
}

CASE(fires_when_the_forking_thread_ends) {
  join(start(forker, 0));
  int status;
  CHECK_THAT(waitpid(child, &status, 0) == child, "waitpid failed");
  CHECK_THAT(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL,
             "the child outlived the thread that created it");
}
