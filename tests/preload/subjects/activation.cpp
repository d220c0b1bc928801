// Roles for the tests of when the library activates, stays dormant and stands aside.
#include <sys/prctl.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/processes.h"

namespace {

// Says when it has got as far as its first thread.
void use_a_thread() {
  dprintf(STDOUT_FILENO, "before\n");
  const Channel channel = make_pipe();
  const pthread_t writer = put_soon(channel.out);
  take(channel.in);
  join(writer);
  dprintf(STDOUT_FILENO, "after\n");
}

}  // namespace

ROLE(one_thread) { use_a_thread(); }

// Prints what the kernel knows of the process, for comparison with a native run.
ROLE(no_thread) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  CHECK(pthread_mutex_lock(&mutex) == 0 && usleep(1000) == 0 && sched_yield() == 0);
  const char* status = text_of("/proc/self/status");
  for (const char* label : {"Threads:", "SigBlk:", "SigCgt:"}) {
    printf("%s %lx\n", label, number_after(status, label, 16));
  }
  for (int fd = 0; fd < sysconf(_SC_OPEN_MAX) && fd < 70'000; ++fd) {
    if (fcntl(fd, F_GETFD) >= 0) printf("descriptor %d\n", fd);
  }
}

ROLE(raw_clone_first) {
  const auto wait_for_ever = [](void*) -> int {
    for (;;) syscall(SYS_pause);
  };
  const int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
  CHECK(clone(wait_for_ever, plenty + 65536, flags, nullptr) > 0);
  use_a_thread();
}

ROLE(deny_write_execute) {
  constexpr int kSetMdwe = 65;  // PR_SET_MDWE, since Linux 6.3
  if (prctl(kSetMdwe, 1L, 0L, 0L, 0L) != 0) skip("needs PR_SET_MDWE");
  use_a_thread();
}

ROLE(one_cpu) {
  cpu_set_t cpus{};
  CPU_SET(sched_getcpu(), &cpus);
  CHECK_EQUAL(sched_setaffinity(0, sizeof cpus, &cpus), 0);
  exec_role("one_thread");
}

ROLE(threaded_child) {
  use_a_thread();
  const pid_t child = spawn_role("one_thread");
  CHECK_EQUAL(status_of(child), 0);
  printf("%d\n", child);
}

ROLE(change_directory) {
  use_a_thread();
  CHECK_EQUAL(chdir("/proc"), 0);
}
