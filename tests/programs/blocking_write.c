// A blocking write or writev far larger than the kernel's buffer returns only when every byte
// has been taken, on pipes and on stream sockets.
#include <sys/socket.h>
#include <sys/uio.h>

#include "tests/programs/support/program.h"

enum { SIZE = 2 << 20 };
static unsigned char data[SIZE];
static int fds[2];

static void* writer(void* arg) {
  CHECK_THAT(write(fds[1], data, SIZE) == SIZE, "a blocking write came back short");
  struct iovec parts[] = {{data, 100001}, {data, 0}, {data + 100001, SIZE - 100001}};
  CHECK_THAT(writev(fds[1], parts, 3) == SIZE, "a blocking writev came back short");
  CHECK_THAT(parts[0].iov_len == 100001 && parts[2].iov_base == data + 100001,
             "writev edited the iovec");
  close(fds[1]);
  return arg;
}

static void* reader(void* arg) {
  unsigned char buf[30000];
  size_t total = 0;
  usleep(20000);
  for (ssize_t got; (got = read(fds[0], buf, sizeof buf)) > 0;)
    for (ssize_t i = 0; i < got; i++)
      CHECK_THAT(buf[i] == data[total++ % SIZE], "bytes were lost, repeated or reordered");
  CHECK_THAT(total == 2 * SIZE, "the reader got the wrong number of bytes");
  close(fds[0]);
  return arg;
}

CASE(huge_writes_are_whole) {
  for (int i = 0; i < SIZE; i++) data[i] = i % 251;
  for (int sock = 0; sock < 2; sock++) {
    CHECK_THAT(!(sock ? socketpair(AF_UNIX, SOCK_STREAM, 0, fds) : pipe(fds)), "setup failed");
    pthread_t first = start(writer, 0), second = start(reader, 0);
    join(first);
    join(second);
  }
}
