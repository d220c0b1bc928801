// On Linux a blocked call keeps the open file it started with. Closing the descriptor and
// reusing its number neither aborts the call nor sends its data to the new file.
#include <sys/socket.h>

#include "tests/programs/support/program.h"

enum { SIZE = 4 << 20 };
static char data[SIZE];

static void* writer(void* arg) {
  CHECK_THAT(write((int)(long)arg, data, SIZE) == SIZE, "the write in progress was cut short");
  return NULL;
}

CASE(blocked_write_keeps_its_file) {
  int before[2], after[2];
  CHECK_THAT(socketpair(AF_UNIX, SOCK_STREAM, 0, before) == 0, "socketpair failed");
  CHECK_THAT(socketpair(AF_UNIX, SOCK_STREAM, 0, after) == 0, "socketpair failed");
  int number = before[0];
  pthread_t thread = start(writer, number);

  char buf[32768];
  ssize_t total = read(before[1], buf, 1);  // Once a byte arrives the writer is inside write.
  CHECK_THAT(total == 1, "read failed");
  close(number);
  CHECK_THAT(dup2(after[0], number) == number, "dup2 failed");

  for (ssize_t got; (got = read(before[1], buf, sizeof buf)) > 0;) total += got;
  usleep(20000);
  CHECK_THAT(recv(after[1], buf, 1, MSG_DONTWAIT) == -1, "data went to the wrong connection");
  CHECK_THAT(total == SIZE, "the original peer did not get all the data");
  join(thread);
}
