// The program runs under a seccomp filter that refuses one kernel feature, with an errno or by
// killing. It does not use the feature itself, so it must work all the same.
//
//   FEATURE=2 KILL=1 faults/program filter_after_first_thread
#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstddef>

#include "tests/programs/support/processes.h"
#include "tests/stress/faults/exercise.h"
#include "tests/stress/faults/features.h"
#include "tests/stress/support/parameter.h"

namespace {

// The filter also gives a harmless call a strange error, which shows where it is in force.
bool is_filtered() { return syscall(SYS_getsid, 0) == -1 && errno == EXDEV; }

void install_filter(unsigned flags) {
  const size_t index = parameter("FEATURE", 0);
  CHECK(index < std::size(kFeatures));
  const Feature& feature = kFeatures[index];
  const unsigned refusal =
      parameter("KILL", 0) ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | feature.error;
  const unsigned argument = offsetof(seccomp_data, args) + sizeof(long) * feature.argument;
  sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsid, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EXDEV),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, feature.calls[0], 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, feature.calls[1], 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, argument),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, feature.mask),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, feature.value, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, refusal),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{std::size(code), code};
  CHECK_EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  CHECK_EQUAL(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program), 0);
}

void work_in_sandbox() {
  CHECK(is_filtered());
  Exercise().run();
  join(start([] { CHECK(is_filtered()); }));
  puts("ok");
}

void filter_among_threads(unsigned flags) {
  Exercise under_way;
  Semaphore installed;
  const pthread_t witness = start([&] {
    installed.wait();
    CHECK_EQUAL(is_filtered(), flags == SECCOMP_FILTER_FLAG_TSYNC);
  });
  install_filter(flags);
  installed.post();
  join(witness);
  under_way.run();
  work_in_sandbox();
}

}  // namespace

ROLE(filter_inherited) {
  install_filter(0);
  exec_role("sandboxed");
}
ROLE(sandboxed) { work_in_sandbox(); }

ROLE(filter_before_first_thread) {
  install_filter(0);
  work_in_sandbox();
}

ROLE(filter_after_first_thread) { filter_among_threads(0); }
ROLE(filter_on_all_threads) { filter_among_threads(SECCOMP_FILTER_FLAG_TSYNC); }
