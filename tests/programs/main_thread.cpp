// The kernel and other processes take a process's first thread for its main thread: for signals,
// children and robust lists.
#include <gnu/libc-version.h>
#include <linux/futex.h>
#include <sys/prctl.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

void use_a_thread() {
  join(start([] { usleep(1000); }));
}

// Another process, which sends SIGUSR1 to the main thread of this one each time that it is asked.
class Outsider {
 public:
  Outsider() {
    in_child([this, parent = getpid()] {
      close(requests_.out);
      for (char byte = 0; read(requests_.in, &byte, 1) == 1; put(requests_.in)) {
        CHECK_EQUAL(tgkill(parent, parent, SIGUSR1), 0);
      }
    });
  }

  void send() const {
    put(requests_.out);
    take(requests_.out);
  }

 private:
  const Channel requests_ = make_unix_pair();
};

// The asking thread allows the signal too, and must not be the one to get it.
void check_tgkill_reaches_main(const Outsider& outsider) {
  handle(SIGUSR1, note);
  const auto signal_during = [&](bool sleeps, const auto& wait) {
    handled = 0;
    std::atomic<bool> about_to_wait{};
    const pthread_t asker = start([&] {
      WAIT_UNTIL(about_to_wait && (!sleeps || is_asleep(getpid())));
      outsider.send();
    });
    about_to_wait = true;
    wait();
    join(asker);
    CHECK(handled == 1 && handled_by == getpid() && last_signal.si_code == SI_TKILL);
  };
  const Channel idle = make_pipe();
  signal_during(true, [] { CHECK_FAILS(pause(), EINTR); });
  signal_during(true, [&] { CHECK_FAILS(read(idle.in, plenty, 1), EINTR); });
  signal_during(false, [] {
    while (handled == 0) continue;
  });
}

constexpr int kChildren = 8;

}  // namespace

CASE(tgkill_from_outside_reaches_it) {
  const Outsider outsider;
  check_tgkill_reaches_main(outsider);
}

CASE(tgkill_from_outside_reaches_it_after_it_forks) {
  use_a_thread();
  check_tgkill_reaches_main(Outsider());
}

// Had they succeeded, these calls would have changed the kernel's thread.
CASE(tgkill_from_outside_reaches_it_after_failed_calls, DORMANT_AGAIN("setns")) {
  const Outsider outsider;
  use_a_thread();
  CHECK_FAILS(setns(-1, 0), EBADF);
  check_tgkill_reaches_main(outsider);
  const cpu_set_t none{};
  CHECK_FAILS(sched_setaffinity(0, sizeof none, &none), EINVAL);
  check_tgkill_reaches_main(outsider);
}

CASE(tgkill_from_outside_waits_while_it_blocks_the_signal) {
  const Outsider outsider;
  handle(SIGUSR1, note);
  start([] { pause(); });
  const sigset_t set = block({SIGUSR1});
  outsider.send();
  CHECK_EQUAL(sigwaitinfo(&set, nullptr), SIGUSR1);
  outsider.send();
  WAIT_UNTIL(is_pending(SIGUSR1));
  CHECK_EQUAL(handled, 0);
  unblock({SIGUSR1});
  CHECK(handled == 1 && handled_by == getpid());
}

// The kernel raises this one itself at the thread that writes, which is the only other use of it.
CASE(tgkill_of_sigpipe_from_outside_waits_too) {
  start([] { pause(); });
  block({SIGPIPE});
  CHECK_EQUAL(status_of(in_child([pid = getpid()] { tgkill(pid, pid, SIGPIPE); })), 0);
  WAIT_UNTIL(is_pending(SIGPIPE));
}

// The kernel clears a word in the first thread's block when that thread ends.
THREAD_CASE(its_end_in_a_forked_child_spares_the_next_user_of_its_block, IN_CHILDREN_TOO) {
  if (strcmp(gnu_get_libc_version(), "2.43") == 0) skip("this glibc cannot join that thread");
  const auto hand_on_the_block = [] {
    start([first = pthread_self()] {
      join(first);
      const pthread_t successor = start([] { pause(); });
      usleep(5000);
      CHECK_EQUAL(pthread_tryjoin_np(successor, nullptr), EBUSY);
      _exit(0);
    });
    usleep(2000);
    pthread_exit(nullptr);
  };
  for (int round = 0; round < 20; ++round) CHECK_EQUAL(status_of(in_child(hand_on_the_block)), 0);
}

CASE(sets_a_robust_list) {
  static robust_list_head own{{&own.list}, 0, nullptr};
  const auto list_of = [](pid_t tid) {
    robust_list_head* head = nullptr;
    size_t size = 0;
    CHECK_EQUAL(syscall(SYS_get_robust_list, tid, &head, &size), 0);
    return head;
  };
  use_a_thread();
  CHECK_EQUAL(syscall(SYS_set_robust_list, &own, sizeof own), 0);
  CHECK(list_of(0) == &own);
  join(start([&] { CHECK(list_of(getpid()) == &own && list_of(0) != &own); }));
}

// The children wait for the end of the standard input.
ROLE(release_children) {
  use_a_thread();
  close(STDIN_FILENO);
  for (int child = 0; child < kChildren; ++child) {
    int status = -1;
    CHECK(wait(&status) > 0);
    CHECK_EQUAL(status, 0);
  }
  puts("ok");
}

// The thread that forked them lives on, so they get no parent-death signal.
CASE(exec_keeps_its_children) {
  const Channel channel = make_unix_pair();
  start([] { pause(); });
  for (int child = 0; child < kChildren; ++child) {
    in_child([&] {
      CHECK_EQUAL(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);
      close(channel.out);
      put(channel.in);
      CHECK_EQUAL(drain(channel.in), 0);
    });
    take(channel.out);
    use_a_thread();
  }
  CHECK(dup2(channel.out, STDIN_FILENO) == STDIN_FILENO && close(channel.out) == 0);
  exec_role("release_children");
}
