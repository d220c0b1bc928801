// Blocking on a descriptor does not set O_NONBLOCK on it: neither F_GETFL nor another
// program that shares the open file sees the flag.
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "tests/programs/support/program.h"

static int fds[2];

static void* reader(void* arg) {
  char byte;
  CHECK_THAT(read(fds[0], &byte, 1) == 1, "blocking read failed");
  return arg;
}

static void expect_blocking(void) {
  char *args[] = {"probe", "input_is_blocking", nullptr}, *empty_env[] = {nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fds[0], 0);
  pid_t pid;
  int status;
  CHECK_THAT(!(fcntl(fds[0], F_GETFL) & O_NONBLOCK), "F_GETFL shows O_NONBLOCK, never asked for");
  CHECK_THAT(!posix_spawn(&pid, "/proc/self/exe", &actions, nullptr, args, empty_env),
             "spawn failed");
  CHECK_THAT(waitpid(pid, &status, 0) == pid && status == 0, "a child inherited O_NONBLOCK");
  posix_spawn_file_actions_destroy(&actions);
}

ROLE(input_is_blocking) { CHECK(!(fcntl(0, F_GETFL) & O_NONBLOCK)); }

CASE(files_stay_blocking) {
  for (int sock = 0; sock < 2; sock++) {
    CHECK_THAT(!(sock ? socketpair(AF_UNIX, SOCK_STREAM, 0, fds) : pipe(fds)), "setup failed");
    pthread_t thread = start(reader, 0);
    usleep(30000);
    expect_blocking();
    CHECK_THAT(write(fds[1], "x", 1) == 1, "write failed");
    join(thread);
    expect_blocking();
  }
}
