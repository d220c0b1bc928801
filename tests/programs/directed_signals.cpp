// A timer or a descriptor may be aimed at a thread that is already waiting. Its signal then runs
// the handler on that thread, and the wait ends or goes on as it would for any other signal.
#include <semaphore.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/futex.h"
#include "tests/programs/support/locks.h"
#include "tests/programs/support/signals.h"

namespace {

timer_t timer_for(pid_t tid) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGUSR1;
  event._sigev_un._tid = tid;
  timer_t timer = nullptr;
  CHECK_EQUAL(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
  return timer;
}

void signal_by_timer(pid_t tid) {
  const itimerspec once{{}, {0, 1'000'000}};
  CHECK_EQUAL(timer_settime(timer_for(tid), 0, &once, nullptr), 0);
}

void signal_by_descriptor(pid_t tid) {
  const Channel channel = make_pipe();
  const f_owner_ex owner{F_OWNER_TID, tid};
  CHECK_EQUAL(fcntl(channel.in, F_SETOWN_EX, &owner), 0);
  CHECK_EQUAL(fcntl(channel.in, F_SETSIG, SIGUSR1), 0);
  CHECK_EQUAL(fcntl(channel.in, F_SETFL, O_ASYNC), 0);
  put(channel.out);
}

// Runs `wait` here, and `act(tid)` on another thread once this one is inside it.
template <class Wait, class Act>
void act_during(const Wait& wait, const Act& act) {
  std::atomic<bool> about_to_wait{};
  const pthread_t actor = start([&, tid = gettid()] {
    WAIT_UNTIL(about_to_wait && is_asleep(tid));
    act(tid);
  });
  about_to_wait = true;
  wait();
  join(actor);
}

// For each source of signals, on a new thread, and then on main. `release` ends a wait
// that the handler does not.
template <class Wait, class Release>
void check_reaches(const Wait& wait, const Release& release) {
  handle(SIGUSR1, note);
  const auto check = [&](void (*send)(pid_t)) {
    handled = 0;
    act_during(wait, [&](pid_t tid) {
      send(tid);
      WAIT_UNTIL(handled == 1);
      CHECK_EQUAL(handled_by, tid);
      release();
    });
  };
  join(start([&] { check(signal_by_timer); }));
  join(start([&] { check(signal_by_descriptor); }));
  check(signal_by_timer);
}

template <class Wait>
void check_interrupts(const Wait& wait) {
  check_reaches([&] { CHECK_FAILS(wait(), EINTR); }, [] {});
}

// A timer that is never set does not disturb the wait.
template <class Wait, class Release>
void check_goes_on(const Wait& wait, const Release& release) {
  join(start([&] {
    act_during(wait, [&](pid_t tid) {
      timer_for(tid);
      settle();
      release();
    });
  }));
}

}  // namespace

#define AIMED_CASE(name) CASE(name, BOUND("directed_signal"))

AIMED_CASE(in_read) {
  for (const Channel channel : {make_pipe(), make_unix_pair()}) {
    check_interrupts([&] { return read(channel.in, plenty, 1); });
  }
}

AIMED_CASE(in_pause) {
  check_interrupts([] { return pause(); });
}

AIMED_CASE(in_a_sleep) {
  const timespec ages{1000, 0};
  check_interrupts([&] { return nanosleep(&ages, nullptr); });
}

AIMED_CASE(in_poll) {
  pollfd readable{make_pipe().in, POLLIN, 0};
  check_interrupts([&] { return poll(&readable, 1, -1); });
}

AIMED_CASE(in_epoll_wait) {
  const int epoll = watch(make_pipe().in);
  epoll_event event;
  check_interrupts([&] { return epoll_wait(epoll, &event, 1, -1); });
}

AIMED_CASE(in_a_futex) {
  Word word{};
  check_interrupts([&] { return futex(&word, FUTEX_WAIT_PRIVATE, 0); });
}

AIMED_CASE(in_futex_waitv) {
  Word word{};
  futex_waitv entry{0, reinterpret_cast<uintptr_t>(&word), FUTEX_32 | FUTEX_PRIVATE_FLAG, 0};
  if (syscall(SYS_futex_waitv, nullptr, 0, 0, nullptr, 0) < 0 && errno == ENOSYS)
    skip("needs futex_waitv");
  check_interrupts([&] { return syscall(SYS_futex_waitv, &entry, 1, 0, nullptr, 0); });
}

AIMED_CASE(in_a_semaphore) {
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  check_interrupts([&] { return sem_wait(&semaphore); });
}

AIMED_CASE(in_a_cond) {
  for (Monitor monitor : kMonitors) {
    check_reaches([&] { monitor.wait(); }, [&] { pthread_cond_signal(&monitor.cond); });
  }
}

AIMED_CASE(in_a_barrier) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  const auto arrive = [&] { pthread_barrier_wait(&barrier); };
  check_reaches(arrive, arrive);
}

AIMED_CASE(in_sigwait) {
  const sigset_t set = block({SIGUSR1});
  for (const auto send : {signal_by_timer, signal_by_descriptor}) {
    join(start(
        [&] { act_during([&] { CHECK_EQUAL(sigwaitinfo(&set, nullptr), SIGUSR1); }, send); }));
  }
}

AIMED_CASE(aiming_alone_ends_no_wait) {
  const Channel channel = make_pipe();
  check_goes_on([&] { take(channel.in); }, [&] { put(channel.out); });
  Word word{};
  check_goes_on([&] { wait_once(word); }, [&] { CHECK_EQUAL(wake(word), 1); });
  Monitor monitor = kPlainMonitor;
  check_goes_on([&] { monitor.wait(); },
                [&] {
                  CHECK_EQUAL(monitor.waiters(), 1);
                  pthread_cond_signal(&monitor.cond);
                });
}
