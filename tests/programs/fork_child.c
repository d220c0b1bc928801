// Only the calling thread survives fork. The child can start threads and block on new
// descriptors, and a thread blocked in the parent is still woken afterwards.
#include <sys/wait.h>

#include "tests/programs/support/program.h"

static atomic_long ticks, stop;

static void* ticker(void* arg) {
  for (; !stop; ticks++) usleep(500);
  return arg;
}

static void* reader(void* arg) {
  char byte;
  CHECK_THAT(read((int)(long)arg, &byte, 1) == 1, "read failed");
  return nullptr;
}

static void* forker(void* arg) {
  int fds[2], status;
  pid_t pid = fork();
  if (pid == 0) {
    long before = ticks;
    CHECK_THAT(pipe(fds) == 0, "pipe failed in the child");
    pthread_t thread = start(reader, fds[0]);
    usleep(50000);
    CHECK_THAT(write(fds[1], "x", 1) == 1 && !pthread_join(thread, nullptr), "child I/O failed");
    CHECK_THAT(ticks == before, "a parent thread kept running in the child");
    _exit(0);
  }
  CHECK_THAT(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0, "the child failed");
  return arg;
}

CASE(only_the_caller_survives, IN_CHILDREN_TOO) {
  int fds[2];
  CHECK_THAT(pipe(fds) == 0, "pipe failed");
  pthread_t threads[] = {start(reader, fds[0]), start(ticker, 0), start(ticker, 0)};
  usleep(20000);
  join(start(forker, 0));
  stop = 1;
  CHECK_THAT(write(fds[1], "x", 1) == 1, "write failed");
  for (int i = 0; i < 3; i++) join(threads[i]);
}
