// Roles in which two thousand threads wait. Each prints the kernel's count of threads at that time.

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/futex.h"
#include "tests/programs/support/locks.h"

namespace {

constexpr int kCrowd = 2000;

// The threads are still waiting when the process exits.
template <class Wait>
void gather_crowd(const Wait& wait) {
  static std::atomic<int> arrived;
  static const Wait kept = wait;
  const Threads crowd(kCrowd, [](int) {
    ++arrived;
    kept();
    FAIL("a wait ended");
  });
  WAIT_UNTIL(arrived == kCrowd);
  settle();
  printf("%ld\n", kernel_threads());
}

}  // namespace

ROLE(in_pipe_read) {
  gather_crowd([fd = make_pipe().in] { take(fd); });
}

ROLE(in_socket_read) {
  gather_crowd([fd = make_tcp_pair().in] { take(fd); });
}

// Unlocked, as exit waits for the lock of every stream since glibc 2.38.
ROLE(in_stdio_read) {
  gather_crowd([fd = make_pipe().in] { fgetc_unlocked(fdopen(fd, "r")); });
}

ROLE(in_socket_write) {
  const Channel channel = make_unix_pair();
  fill(channel.out);
  gather_crowd([=] { put(channel.out); });
}

ROLE(in_accept) {
  gather_crowd([fd = make_listener().fd] { accept(fd, nullptr, nullptr); });
}

ROLE(in_poll) {
  gather_crowd([fd = make_tcp_pair().in] {
    pollfd readable{fd, POLLIN, 0};
    poll(&readable, 1, kForeverMs);
  });
}

ROLE(in_select) {
  gather_crowd([fd = make_tcp_pair().in] {
    fd_set set = fd_set_of(fd);
    select(fd + 1, &set, nullptr, nullptr, nullptr);
  });
}

ROLE(in_epoll_wait) {
  gather_crowd([epoll = watch(make_pipe().in)] {
    epoll_event event;
    epoll_wait(epoll, &event, 1, -1);
  });
}

ROLE(in_sleep) {
  gather_crowd([] { sleep(1000); });
}

ROLE(in_sigwait) {
  gather_crowd([] {
    const sigset_t none{};
    sigwaitinfo(&none, nullptr);
  });
}

ROLE(in_futex) {
  static Word word;
  gather_crowd([] { wait_once(word); });
}

ROLE(in_mutex) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  lock(mutex);
  gather_crowd([] { lock(mutex); });
}

ROLE(in_robust_mutex) {
  static pthread_mutex_t mutex;
  initialize(mutex, {.robust = true});
  lock(mutex);
  gather_crowd([] { lock(mutex); });
}

ROLE(in_cond) {
  static Monitor monitor;
  gather_crowd([] { monitor.wait(); });
}

ROLE(in_join) {
  gather_crowd([] { join(start([] { pause(); })); });
}
