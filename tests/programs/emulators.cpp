// What emulators and foreign runtimes do beneath libc works in a process that has used pthreads.
#include <sys/prctl.h>
#include <x86intrin.h>

#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/raw_call.h"
#include "tests/programs/support/signals.h"

namespace {

std::atomic<char> selector{SYSCALL_DISPATCH_FILTER_ALLOW};

void need_dispatch() {
  if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0) != 0)
    skip("needs Syscall User Dispatch");
}

void turn_on_dispatch() {
  CHECK_EQUAL(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector), 0);
}

}  // namespace

CASE(clone_thread_own_cwd, BOUND("clone")) {
  alignas(16) static char stack[1 << 16];
  static std::atomic<bool> ran;
  CHECK_EQUAL(chdir("/proc"), 0);
  use_a_thread();
  const int fd = dup(STDOUT_FILENO);
  const auto run = [](void* its_fd) {
    raw_call(SYS_chdir, reinterpret_cast<long>("/"));
    raw_call(SYS_close, *static_cast<int*>(its_fd));
    ran = true;
    return 0;
  };
  CHECK(clone(run, stack + sizeof stack, CLONE_VM | CLONE_SIGHAND | CLONE_THREAD,
              const_cast<int*>(&fd)) > 0);
  WAIT_UNTIL(ran);
  CHECK(access("self", F_OK) == 0 && close(fd) == 0);
}

CASE(own_syscall_dispatch, GIVEN_BACK("Syscall User Dispatch")) {
  need_dispatch();
  join(start(&turn_on_dispatch));
}

CASE(own_syscall_dispatch_traps_a_call, GIVEN_BACK("Syscall User Dispatch")) {
  need_dispatch();
  handle(SIGSYS, [](int, siginfo_t* info, void* context) {
    selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    CHECK_EQUAL(info->si_syscall, SYS_getpgid);
    registers_in(context)[REG_RAX] = registers_in(context)[REG_RDI] + 1;
  });
  join(start([] {
    turn_on_dispatch();
    for (int i = 0; i < 20; ++i) {
      selector = SYSCALL_DISPATCH_FILTER_BLOCK;
      CHECK_EQUAL(raw_call(SYS_getpgid, i), i + 1);
      CHECK_EQUAL(usleep(100), 0);
    }
  }));
}

CASE(single_step_over_syscall) {
  constexpr uint64_t kTrapFlag = 0x100;
  constexpr int kRounds = 20;
  use_a_thread();
  handle(SIGTRAP, [](int, siginfo_t*, void*) { ++handled; });
  const long parent = syscall(SYS_getppid);
  for (int round = 0; round < kRounds; ++round) {
    __writeeflags(__readeflags() | kTrapFlag);
    const pid_t stepped = getppid();
    const uint64_t flags = __readeflags();
    __writeeflags(flags & ~kTrapFlag);
    CHECK(stepped == parent && (flags & kTrapFlag) != 0);
  }
  CHECK(handled >= kRounds);
}
