// Every way to read, to write and to wait for a descriptor, behind one signature each.
#pragma once

#include <sys/types.h>

#include "tests/stress/support/random.h"

struct Transfer {
  const char* name;
  bool sockets_only;  // the others ignore `flags`
  ssize_t (*call)(int fd, char* data, size_t size, int flags);
};

const Transfer& pick_read(Random& random, bool on_socket);
const Transfer& pick_write(Random& random, bool on_socket);

struct Wait {
  const char* name;
  // Takes POLLIN or POLLOUT, and -1 for no timeout. Gives the events seen, 0 on timeout, or -1.
  int (*call)(int fd, short events, int timeout_ms);
};

// One of them is select, so the descriptor must be below FD_SETSIZE.
const Wait& pick_wait(Random& random);
