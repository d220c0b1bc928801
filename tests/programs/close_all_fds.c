// Threads need no descriptors of their own: the program may close or overwrite everything above 2,
// gets the lowest numbers back, and can still block and wake.
#include <sys/socket.h>

#include "tests/programs/support/program.h"

static void* reader(void* arg) {
  char byte;
  CHECK_THAT(read((int)(long)arg, &byte, 1) == 1 && byte == 'x', "blocking read failed");
  return NULL;
}

static void block_and_wake(int expect_lowest) {
  int fds[2];
  CHECK_THAT(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0, "socketpair failed");
  CHECK_THAT(!expect_lowest || (fds[0] == 3 && fds[1] == 4), "did not get the lowest numbers");
  pthread_t thread = start(reader, fds[0]);
  usleep(20000);
  CHECK_THAT(write(fds[1], "x", 1) == 1, "write failed");
  join(thread);
}

CASE(threads_need_no_descriptors) {
  block_and_wake(0);
  for (int fd = 3; fd < 1024; fd++) close(fd);
  block_and_wake(1);
  closefrom(3);
  block_and_wake(1);

  int decoy[2];
  char byte;
  CHECK_THAT(pipe2(decoy, O_NONBLOCK) == 0, "pipe2 failed");
  for (int fd = 3; fd < 200; fd++)
    CHECK_THAT(fd == decoy[0] || dup2(decoy[1], fd) == fd, "dup2 refused a descriptor number");
  block_and_wake(0);
  CHECK_THAT(read(decoy[0], &byte, 1) == -1, "something wrote to the program's descriptor");
}
