// setuid and setgid, which glibc applies to every thread, finish while other threads are blocked,
// busy, starting or ending, and do not disturb a blocked read. The ids set are the current ones.

#include "tests/programs/support/program.h"

static int fds[2];
static atomic_int stop;

static void* reader(void* arg) {
  char byte;
  CHECK_THAT(read(fds[0], &byte, 1) == 1, "a blocked read was disturbed");
  return arg;
}

static void* spinner(void* arg) {
  while (!stop) continue;
  return arg;
}

static void* nothing(void* arg) { return arg; }

static void* churner(void* arg) {
  while (!stop) join(start(nothing, 0));
  return arg;
}

static void* changer(void* arg) {
  for (int i = 0; i < 10; i++) {
    usleep(2000);
    CHECK_THAT(setgid(getgid()) == 0 && setuid(getuid()) == 0, "setgid or setuid failed");
  }
  return arg;
}

CASE(disturbs_no_thread) {
  CHECK_THAT(pipe(fds) == 0, "pipe failed");
  pthread_t threads[] = {start(reader, 0), start(reader, 0), start(spinner, 0), start(churner, 0)};
  join(start(changer, 0));
  stop = 1;
  CHECK_THAT(write(fds[1], "xx", 2) == 2, "write failed");
  for (int i = 0; i < 4; i++) join(threads[i]);
}
