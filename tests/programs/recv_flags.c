// MSG_WAITALL waits for the whole request or end of stream, MSG_PEEK consumes nothing,
// and MSG_DONTWAIT returns at once on a blocking socket.
#include <sys/socket.h>

#include "tests/programs/support/program.h"

static int fds[2];

static void* sender(void* arg) {
  for (const char* p = "abcdefghijk"; *p; p++) {
    usleep(5000);
    CHECK_THAT(send(fds[1], p, 1, 0) == 1, "send failed");
  }
  close(fds[1]);
  return arg;
}

static void* receiver(void* arg) {
  char buf[8];
  CHECK_THAT(recv(fds[0], buf, 1, MSG_PEEK) == 1 && buf[0] == 'a', "MSG_PEEK failed");
  CHECK_THAT(recv(fds[0], buf, 4, MSG_WAITALL) == 4, "recv with MSG_WAITALL came back short");
  CHECK_THAT(!memcmp(buf, "abcd", 4), "recv delivered the wrong bytes");
  struct iovec parts[] = {{buf, 1}, {buf + 1, 3}};
  struct msghdr msg = {.msg_iov = parts, .msg_iovlen = 2};
  CHECK_THAT(recvmsg(fds[0], &msg, MSG_WAITALL) == 4, "recvmsg with MSG_WAITALL came back short");
  CHECK_THAT(!memcmp(buf, "efgh", 4), "recvmsg delivered the wrong bytes");
  CHECK_THAT(parts[1].iov_base == buf + 1 && parts[1].iov_len == 3, "recvmsg edited the iovec");
  CHECK_THAT(recv(fds[0], buf, 8, MSG_WAITALL) == 3, "wrong count at end of stream");
  join(*(pthread_t*)arg);
  return NULL;
}

static void* driver(void* arg) {
  char byte;
  CHECK_THAT(recv(fds[0], &byte, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN, "expected EAGAIN");
  pthread_t thread = start(sender, 0);
  receiver(&thread);
  return arg;
}

CASE(flags_are_honoured) {
  CHECK_THAT(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0, "socketpair failed");
  join(start(driver, 0));
}
