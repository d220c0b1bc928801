// A seccomp filter binds the thread that installs it and the threads it creates, and no others.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "tests/programs/support/program.h"

enum { THREADS = 8 };
static pthread_barrier_t ready;

static void* probe(void* filtered) {
  for (int i = 0; i < 30; i++) {
    usleep(200);
    if (filtered)
      CHECK_THAT(getpgid(0) == -1 && errno == EPERM, "a thread ran without its filter");
    else
      CHECK_THAT(getpgid(0) != -1, "a filter leaked to an unrelated thread");
  }
  return nullptr;
}

static void* worker(void* arg) {
  long filtered = (long)arg == 2;
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {sizeof code / sizeof *code, code};
  if (filtered) {
    CHECK_THAT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "could not set no_new_privs");
    CHECK_THAT(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "could not install a filter");
  }
  pthread_barrier_wait(&ready);
  probe((void*)filtered);
  join(start(probe, filtered));
  return nullptr;
}

CASE(filter_stays_with_its_thread, BOUND("inherited prctl")) {
  pthread_barrier_init(&ready, nullptr, THREADS);
  run_threads(THREADS, worker);
  probe(nullptr);
}
