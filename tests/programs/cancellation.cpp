// Deferred and asynchronous cancellation, pthread_exit, and the cleanup that they run.
#include <semaphore.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/locks.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

std::atomic<int> unwound;

struct Cleanup {
  ~Cleanup() { ++unwound; }
};

void cancel_and_join(pthread_t thread) {
  CHECK_EQUAL(pthread_cancel(thread), 0);
  CHECK(join(thread) == PTHREAD_CANCELED);
}

// Cancels a thread that is blocked in `wait`, and one that has yet to get there.
template <class Wait>
void check_cancels(const Wait& wait) {
  const auto guarded = [&] {
    const Cleanup cleanup;
    wait();
  };
  unwound = 0;
  const pthread_t blocked = start(guarded);
  usleep(3000);
  cancel_and_join(blocked);
  const pthread_t early = start([&] {
    pthread_cancel(pthread_self());
    guarded();
  });
  CHECK(join(early) == PTHREAD_CANCELED);
  CHECK_EQUAL(unwound, 2);
}

void wait_with_cleanup(Monitor& monitor, const timespec* deadline) {
  lock(monitor.mutex);
  ++monitor.waiting;
  pthread_cleanup_push([](void* held) { unlock(static_cast<Monitor*>(held)->mutex); }, &monitor);
  if (deadline != nullptr) pthread_cond_timedwait(&monitor.cond, &monitor.mutex, deadline);
  if (deadline == nullptr) pthread_cond_wait(&monitor.cond, &monitor.mutex);
  pthread_cleanup_pop(1);
}

// Ends the case. What `wait` uses must outlive the main thread.
template <class Wait>
void check_cancels_main(const Wait& wait) {
  soon([main_thread = pthread_self()] {
    WAIT_UNTIL(is_asleep(getpid()));
    cancel_and_join(main_thread);
    CHECK_EQUAL(unwound, 1);
    puts("ok");
  });
  const Cleanup cleanup;
  wait();
  FAIL("the wait was not cancelled");
}

// Requests that come while cancellation is disabled end no wait. The next wait acts on them,
// whether or not yet another comes. `release` ends one wait.
template <class Wait, class Release>
void check_repeated_requests(const Wait& wait, const Release& release) {
  for (const bool once_more : {false, true}) {
    std::atomic<pid_t> tid{};
    std::atomic<bool> released{};
    std::atomic<bool> enabled{};
    const pthread_t thread = start([&] {
      pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
      tid = gettid();
      wait();
      CHECK(released);
      pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
      enabled = true;
      wait();
    });
    for (int request = 0; request < 2; ++request) {
      WAIT_UNTIL(tid != 0 && is_asleep(tid));
      CHECK_EQUAL(pthread_cancel(thread), 0);
      settle();
    }
    released = true;
    release();
    WAIT_UNTIL(enabled);
    if (once_more) CHECK_EQUAL(pthread_cancel(thread), 0);
    CHECK(join(thread) == PTHREAD_CANCELED);
  }
}

Monitor lasting_monitor = kPlainMonitor;

sem_t* empty_semaphore() {
  static sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  return &semaphore;
}

}  // namespace

CASE(io_calls_are_cancellation_points) {
  const Channel channel = make_unix_pair();
  const Endpoint listener = make_listener();
  fill(channel.out);
  for (int round = 0; round < 10; ++round) {
    fd_set set = fd_set_of(channel.out);
    epoll_event event;
    check_cancels([&] { take(channel.out); });
    check_cancels([&] { put(channel.out); });
    check_cancels([&] { recv(channel.out, plenty, 1, 0); });
    check_cancels([&] { accept(listener.fd, nullptr, nullptr); });
    check_cancels([&] { select(channel.out + 1, &set, nullptr, nullptr, nullptr); });
    check_cancels([&] { epoll_wait(watch(channel.out), &event, 1, -1); });
  }
}

CASE(other_waits_are_cancellation_points) {
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  const timespec deadline = after_ms(CLOCK_REALTIME, kForeverMs);
  const sigset_t set = block({SIGUSR1});
  const pid_t child = in_child([] { pause(); });
  const pthread_t sleeper = start([] { pause(); });
  check_cancels([] { pause(); });
  check_cancels([] { sleep(1000); });
  check_cancels([&] { sem_wait(&semaphore); });
  check_cancels([&] { sem_timedwait(&semaphore, &deadline); });
  check_cancels([&] { sigwaitinfo(&set, nullptr); });
  check_cancels([&] { sigsuspend(&set); });
  check_cancels([&] { waitpid(child, nullptr, 0); });
  check_cancels([&] { pthread_join(sleeper, nullptr); });
  for (Monitor monitor : kMonitors) {
    check_cancels([&] { wait_with_cleanup(monitor, nullptr); });
    check_cancels([&] { wait_with_cleanup(monitor, &deadline); });
    CHECK_EQUAL(pthread_cond_destroy(&monitor.cond), 0);
  }
  cancel_and_join(sleeper);
  kill(child, SIGKILL);
}

CASE(cancelled_waiter_does_not_swallow_a_signal) {
  for (int round = 0; round < 60; ++round) {
    Monitor monitor = kMonitors[round / 30];
    const Threads threads(2, [&](int) { wait_with_cleanup(monitor, nullptr); });
    WAIT_UNTIL(monitor.waiters() == 2);
    lock(monitor.mutex);
    if (round % 2 == 0) pthread_cancel(threads[0]);
    pthread_cond_signal(&monitor.cond);
    if (round % 2 == 1) pthread_cancel(threads[0]);
    unlock(monitor.mutex);
    if (join(threads[0]) != PTHREAD_CANCELED) pthread_cond_signal(&monitor.cond);
    CHECK(join(threads[1]) == nullptr);
  }
}

CASE(disabled_cancellation_waits_its_turn) {
  Monitor monitor;
  const Channel channel = make_pipe();
  std::atomic<bool> finished_waiting{};
  const pthread_t thread = start([&] {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    monitor.wait();
    take(channel.in);
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
    finished_waiting = true;
    pthread_testcancel();
  });
  WAIT_UNTIL(monitor.waiters() == 1);
  pthread_cancel(thread);
  settle();
  CHECK_EQUAL(monitor.waiters(), 1);
  pthread_cond_signal(&monitor.cond);
  put_soon(channel.out);
  CHECK(join(thread) == PTHREAD_CANCELED && finished_waiting);
}

CASE(locking_is_no_cancellation_point) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  lock(mutex);
  const pthread_t thread = start([&] { lock(mutex); });
  settle();
  pthread_cancel(thread);
  settle();
  unlock(mutex);
  CHECK(join(thread) == nullptr);
}

CASE(asynchronous_cancellation_ends_a_spin_or_a_lock_wait) {
  static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
  lock(held);
  const auto run = [](void* index) -> void* {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    if (index != nullptr) pthread_mutex_lock(&held);
    for (;;) asm volatile("");
  };
  for (const long waits : {0, 1, 0, 1}) {
    const pthread_t thread = start(run, waits);
    settle();
    cancel_and_join(thread);
  }
}

CASE(main_thread_can_be_cancelled) {
  check_cancels_main([] { pause(); });
}

CASE(main_is_cancelled_in_a_cond_wait) {
  check_cancels_main([] { wait_with_cleanup(lasting_monitor, nullptr); });
}

CASE(main_is_cancelled_in_a_timed_cond_wait) {
  const timespec deadline = after_ms(CLOCK_REALTIME, kForeverMs);
  check_cancels_main([&] { wait_with_cleanup(lasting_monitor, &deadline); });
}

CASE(main_is_cancelled_in_a_semaphore_wait) {
  check_cancels_main([] { sem_wait(empty_semaphore()); });
}

CASE(main_is_cancelled_in_a_timed_semaphore_wait) {
  const timespec deadline = after_ms(CLOCK_REALTIME, kForeverMs);
  check_cancels_main([&] { sem_timedwait(empty_semaphore(), &deadline); });
}

CASE(main_cancels_itself_before_the_first_thread) {
  CHECK_EQUAL(pthread_cancel(pthread_self()), 0);
  start([main_thread = pthread_self()] {
    CHECK(join(main_thread) == PTHREAD_CANCELED);
    puts("ok");
  });
  wait_with_cleanup(lasting_monitor, nullptr);
  FAIL("the wait was not cancelled");
}

CASE(second_request_follows_one_that_came_while_disabled) {
  for (Monitor monitor : kMonitors) {
    check_repeated_requests([&] { wait_with_cleanup(monitor, nullptr); },
                            [&] { pthread_cond_signal(&monitor.cond); });
  }
  sem_t* semaphore = empty_semaphore();
  check_repeated_requests([&] { CHECK_EQUAL(sem_wait(semaphore), 0); },
                          [&] { sem_post(semaphore); });
}

CASE(exit_unwinds_then_destroys_thread_storage) {
  static pthread_key_t key;
  pthread_key_create(&key, [](void*) {
    usleep(1000);
    CHECK_EQUAL(unwound++, 2);
  });
  const pthread_t thread = start([] {
    static thread_local const Cleanup in_storage;
    const Cleanup on_stack;
    pthread_setspecific(key, &in_storage);
    pthread_exit(&key);
  });
  CHECK(join(thread) == &key);
  CHECK_EQUAL(unwound, 3);
}
