// A launcher may start a program under a filter against calls that the program never makes. The
// program then runs as usual.
#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/filters.h"
#include "tests/programs/support/locks.h"
#include "tests/programs/support/processes.h"

namespace {

void launch(const char* role, Filter filter) {
  filter.install();
  exec_role(role);
}

}  // namespace

ROLE(without_threads) { puts("ok"); }

ROLE(with_threads) {
  const Channel channel = make_unix_pair();
  Turns turns;
  Threads(4, [&](int index) {
    for (int round = 0; round < 10; ++round) {
      turns.take(index, 4);
      CHECK_EQUAL(usleep(100), 0);
      if (index == 0) put(channel.out);
      if (index == 1) take(channel.in);
    }
  }).join();
  puts("ok");
}

CASE(kills_for_membarrier, ASIDE("seccomp filter")) {
  launch("with_threads", killing_for({SYS_membarrier}));
}

CASE(kills_for_prctl_with_no_threads, WITH_NO_THREADS) {
  launch("without_threads", killing_for({SYS_prctl}));
}

CASE(kills_for_prctl, ASIDE("seccomp filter")) { launch("with_threads", killing_for({SYS_prctl})); }

CASE(kills_for_event_loops, ASIDE("seccomp filter")) {
  launch("with_threads",
         killing_for({SYS_epoll_create1, SYS_eventfd2, SYS_timerfd_create, SYS_timer_create}));
}

CASE(refuses_event_loops, ASIDE("seccomp filter")) {
  launch("with_threads",
         refusing({SYS_epoll_create1, SYS_eventfd2, SYS_timerfd_create, SYS_timer_create}));
}

// Service managers commonly deny these to a daemon.
CASE(kills_for_debugging_and_privileged_calls) {
  launch("with_threads", killing_for({SYS_ptrace, SYS_perf_event_open, SYS_pidfd_getfd, SYS_bpf,
                                      SYS_mount, SYS_chroot, SYS_setns, SYS_userfaultfd}));
}

// Container runtimes also hide clone3, whose flags a filter cannot read.
CASE(refuses_what_containers_refuse) {
  Filter({SYS_clone3}, SECCOMP_RET_ERRNO | ENOSYS).install();
  launch("with_threads",
         refusing({SYS_unshare, SYS_setns, SYS_keyctl, SYS_perf_event_open, SYS_io_uring_setup,
                   SYS_kcmp, SYS_pidfd_getfd, SYS_get_mempolicy, SYS_userfaultfd, SYS_bpf}));
}
