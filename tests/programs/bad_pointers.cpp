// A bad pointer gives EFAULT. It raises no signal, even if the program has a handler for one.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/futex.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

#define CHECK_FAULTS(...) CHECK_FAILS(syscall(__VA_ARGS__), EFAULT)

namespace {

template <class Body>
void for_every_bad_pointer(const Body& body) {
  char* forbidden = map_pages(4096, PROT_NONE);
  void* beyond_the_end =
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
  const auto with_each = [&] {
    body(forbidden);
    body(beyond_the_end);
    body(reinterpret_cast<void*>(8));
    body(reinterpret_cast<void*>(1UL << 63));  // not canonical
  };
  with_each();
  for (const int number : {SIGSEGV, SIGBUS})
    signal(number, [](int) { FAIL("a signal was raised"); });
  with_each();
  block({SIGSEGV, SIGBUS});
  with_each();
}

}  // namespace

THREAD_CASE(futexes) {
  Word word{};
  for_every_bad_pointer([&](void* bad) {
    CHECK_FAULTS(SYS_futex, bad, FUTEX_WAIT_PRIVATE, 0, nullptr);
    CHECK_FAULTS(SYS_futex, bad, FUTEX_WAIT, 0, nullptr);
    CHECK_FAULTS(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, bad);
    CHECK_FAULTS(SYS_futex, bad, FUTEX_CMP_REQUEUE_PRIVATE, 1, 1, &word, 0);
    CHECK_FAULTS(SYS_futex, &word, FUTEX_WAKE_OP_PRIVATE, 1, 1, bad, 0);
    CHECK_FAULTS(SYS_futex, bad, FUTEX_LOCK_PI_PRIVATE, 0, nullptr);
    CHECK_FAULTS(SYS_futex, bad, FUTEX_UNLOCK_PI_PRIVATE);
  });
  CHECK_EQUAL(futex(map_pages(1, PROT_NONE), FUTEX_WAKE_PRIVATE, 1), 0);  // it never looks
  CHECK_FAILS(futex(map_pages(1, PROT_READ), FUTEX_LOCK_PI_PRIVATE), EFAULT);
}

THREAD_CASE(transfers) {
  for (const Channel channel : {make_pipe(), make_unix_pair()}) {
    put(channel.out);
    for_every_bad_pointer([&](void* bad) {
      const iovec part{bad, 1};
      CHECK_FAULTS(SYS_read, channel.in, bad, 1L);
      CHECK_FAULTS(SYS_readv, channel.in, bad, 1L);
      CHECK_FAULTS(SYS_readv, channel.in, &part, 1L);
      CHECK_FAULTS(SYS_write, channel.out, bad, 1L);
      CHECK_FAULTS(SYS_writev, channel.out, bad, 1L);
    });
    CHECK_EQUAL(take(channel.in), 'x');
  }
}

THREAD_CASE(messages) {
  const Channel channel = make_unix_pair();
  for_every_bad_pointer([&](void* bad) {
    msghdr message{};
    message.msg_iov = static_cast<iovec*>(bad);
    message.msg_iovlen = 1;
    for (const long number : {SYS_recvmsg, SYS_sendmsg}) {
      CHECK_FAULTS(number, channel.in, bad, MSG_WAITALL);
      CHECK_FAULTS(number, channel.in, &message, MSG_WAITALL);
    }
    CHECK_FAULTS(SYS_recvmmsg, channel.in, bad, 1, 0, nullptr);
    CHECK_FAULTS(SYS_sendmmsg, channel.in, bad, 1, 0);
    CHECK_FAULTS(SYS_connect, channel.in, bad, 16);
  });
}

THREAD_CASE(waits) {
  const int epoll = watch(make_pipe().out, EPOLLOUT);
  for_every_bad_pointer([&](void* bad) {
    CHECK_FAULTS(SYS_nanosleep, bad, nullptr);
    CHECK_FAULTS(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, bad, nullptr);
    CHECK_FAULTS(SYS_poll, bad, 1, -1);
    CHECK_FAULTS(SYS_ppoll, nullptr, 0, bad, nullptr, 8L);
    CHECK_FAULTS(SYS_ppoll, nullptr, 0, nullptr, bad, 8L);
    CHECK_FAULTS(SYS_select, 1, bad, nullptr, nullptr, nullptr);
    CHECK_FAULTS(SYS_select, 0, nullptr, nullptr, nullptr, bad);
    CHECK_FAULTS(SYS_pselect6, 0, nullptr, nullptr, nullptr, nullptr, bad);
    CHECK_FAULTS(SYS_epoll_wait, epoll, bad, 1, -1);
    CHECK_FAULTS(SYS_epoll_pwait, epoll, plenty, 1, -1, bad, 8L);
  });
}

THREAD_CASE(signals) {
  const sigset_t set = set_of({SIGUSR1});
  for_every_bad_pointer([&](void* bad) {
    CHECK_FAULTS(SYS_rt_sigaction, SIGUSR1, bad, nullptr, 8L);
    CHECK_FAULTS(SYS_rt_sigaction, SIGUSR1, nullptr, bad, 8L);
    CHECK_FAULTS(SYS_rt_sigprocmask, SIG_BLOCK, bad, nullptr, 8L);
    CHECK_FAULTS(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, bad, 8L);
    CHECK_FAULTS(SYS_rt_sigpending, bad, 8L);
    CHECK_FAULTS(SYS_rt_sigsuspend, bad, 8L);
    CHECK_FAULTS(SYS_rt_sigtimedwait, bad, nullptr, nullptr, 8L);
    CHECK_FAULTS(SYS_rt_sigtimedwait, &set, nullptr, bad, 8L);
    CHECK_FAULTS(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGUSR1, bad);
    CHECK_FAULTS(SYS_sigaltstack, bad, nullptr);
    CHECK_FAULTS(SYS_sigaltstack, nullptr, bad);
    CHECK_FAULTS(SYS_signalfd4, -1, bad, 8L, 0);
    CHECK_FAULTS(SYS_timer_create, CLOCK_MONOTONIC, bad, plenty);
  });
}

THREAD_CASE(identity_and_processes) {
  for_every_bad_pointer([](void* bad) {
    CHECK_FAULTS(SYS_prctl, PR_SET_NAME, bad);
    CHECK_FAULTS(SYS_prctl, PR_GET_NAME, bad);
    CHECK_FAULTS(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, bad);
    CHECK_FAULTS(SYS_getrusage, RUSAGE_THREAD, bad);
    CHECK_FAULTS(SYS_sched_getaffinity, gettid(), sizeof(cpu_set_t), bad);
    CHECK_FAULTS(SYS_get_robust_list, 0, bad, bad);
    CHECK_FAULTS(SYS_openat, AT_FDCWD, bad, O_RDONLY);
    CHECK_FAULTS(SYS_readlink, bad, plenty, 9);
    CHECK_FAULTS(SYS_execve, bad, environ, environ);
  });
}
