// Roles that install a seccomp filter before their first thread.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <cstddef>

#include "tests/programs/support/program.h"

namespace {

// Kills for any call but those of a thread's life, and `also`.
void allow_threads_and(std::initializer_list<unsigned> also) {
  const std::initializer_list<unsigned> for_threads = {
      SYS_clone,     SYS_clone3,       SYS_exit,           SYS_exit_group,
      SYS_futex,     SYS_mmap,         SYS_munmap,         SYS_mprotect,
      SYS_madvise,   SYS_brk,          SYS_rseq,           SYS_write,
      SYS_getrandom, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_set_robust_list};
  sock_filter code[64] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  uint16_t size = 1;
  for (const auto& calls : {for_threads, also}) {
    for (const unsigned call : calls) {
      code[size++] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1);
      code[size++] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    }
  }
  code[size++] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
  const sock_fprog program{size, code};
  CHECK_EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  CHECK_EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

void use_a_thread() {
  join(start([] { CHECK_EQUAL(write(STDOUT_FILENO, "ok\n", 3), 3); }));
}

}  // namespace

ROLE(only_threads) {
  allow_threads_and({});
  use_a_thread();
}

// Enough for the stats to be written.
ROLE(little_but_threads) {
  allow_threads_and({SYS_openat, SYS_newfstatat, SYS_fstat, SYS_close, SYS_getpid});
  use_a_thread();
}

ROLE(installed_unseen) {
  sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const sock_fprog program{1, &allow};
  CHECK_EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  long result = SYS_seccomp;
  asm volatile("syscall"
               : "+a"(result)
               : "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(&program)
               : "rcx", "r11", "memory");
  CHECK_EQUAL(result, 0);
  use_a_thread();
}
