// A program that is sent no signals never sees EINTR, even when busy threads compete for the CPU
// between calls that SA_RESTART does not restart.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "tests/programs/support/program.h"

enum { THREADS = 6 };

static void* worker(void* arg) {
  int epoll = epoll_create1(0);
  struct epoll_event event;
  struct timespec brief = {0, 300000};
  sigset_t none;
  sigemptyset(&none);
  double end = now_ms(CLOCK_MONOTONIC) + 300;
  for (long i = (long)arg; now_ms(CLOCK_MONOTONIC) < end; i++) {
    double busy_until = now_ms(CLOCK_MONOTONIC) + i * 7 % 23;  // Straddles usual time slices.
    while (now_ms(CLOCK_MONOTONIC) < busy_until) continue;
    CHECK_THAT(nanosleep(&brief, nullptr) == 0, "nanosleep was interrupted");
    CHECK_THAT(syscall(SYS_nanosleep, &brief, nullptr) == 0, "a raw nanosleep was interrupted");
    CHECK_THAT(poll(nullptr, 0, 1) == 0, "poll was interrupted");
    CHECK_THAT(pselect(0, nullptr, nullptr, nullptr, &brief, nullptr) == 0,
               "pselect was interrupted");
    CHECK_THAT(epoll_wait(epoll, &event, 1, 1) == 0, "epoll_wait was interrupted");
    CHECK_THAT(sigtimedwait(&none, nullptr, &brief) == -1 && errno == EAGAIN,
               "sigtimedwait was interrupted");
  }
  return nullptr;
}

CASE(waits_are_never_interrupted) { run_threads(THREADS, worker); }
