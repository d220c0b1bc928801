// A seccomp filter judges the calls that the program makes: all of them, and no others.
#include "tests/programs/support/filters.h"

#include <semaphore.h>
#include <sys/ioctl.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/signals.h"

CASE(allow_list_on_one_thread, GIVEN_BACK("seccomp filter"), BOUND("prctl")) {
  constexpr int kRounds = 1000;
  sem_t ping, pong;
  sem_init(&ping, 0, 0);
  sem_init(&pong, 0, 0);
  const pthread_t worker = start([&] {
    killing_for_all_but({SYS_read, SYS_write, SYS_close, SYS_futex, SYS_clock_nanosleep,
                         SYS_clock_gettime, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise,
                         SYS_brk, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
                         SYS_restart_syscall, SYS_exit, SYS_exit_group})
        .install();
    for (int round = 0; round < kRounds; ++round) {
      CHECK_EQUAL(sem_wait(&ping), 0);
      if (round % 100 == 0) CHECK_EQUAL(usleep(1000), 0);
      sem_post(&pong);
    }
  });
  for (int round = 0; round < kRounds; ++round) {
    sem_post(&ping);
    CHECK_EQUAL(sem_wait(&pong), 0);
  }
  join(worker);
}

CASE(allow_list_on_all_threads, GIVEN_BACK("seccomp filter"), BOUND("prctl")) {
  setvbuf(stdout, nullptr, _IONBF, 0);  // choosing a buffer would take an fstat
  pthread_barrier_t installed;
  pthread_barrier_init(&installed, nullptr, 2);
  const Sleeper worker = start_sleeper([&] {
    pthread_barrier_wait(&installed);
    for (int i = 0; i < 20; ++i) CHECK_EQUAL(usleep(1000), 0);
  });
  killing_for_all_but({SYS_read, SYS_write, SYS_close, SYS_futex, SYS_clock_nanosleep,
                       SYS_clock_gettime, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_brk,
                       SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rseq, SYS_set_robust_list,
                       SYS_restart_syscall, SYS_exit, SYS_exit_group})
      .install(kAllThreads);
  pthread_barrier_wait(&installed);
  join(worker.thread);
}

CASE(denies_sigaction, GIVEN_BACK("seccomp filter"), BOUND("prctl")) {
  join(start([] {
    refusing({SYS_rt_sigaction}).install();
    CHECK_FAILS(signal(SIGURG, [](int) { FAIL("the refused handler ran"); }), EPERM);
  }));
  raise(SIGURG);
  CHECK(disposition_of(SIGURG) == SIG_DFL);
}

CASE(denies_sleeps_and_signals, GIVEN_BACK("seccomp filter"), BOUND("prctl")) {
  signal(SIGUSR1, SIG_IGN);
  join(start([main_thread = pthread_self()] {
    refusing({SYS_clock_nanosleep, SYS_tkill, SYS_rt_tgsigqueueinfo}).install();
    CHECK_FAILS(usleep(1000), EPERM);
    CHECK_FAILS(syscall(SYS_tkill, getpid(), SIGUSR1), EPERM);
    CHECK_EQUAL(pthread_sigqueue(main_thread, SIGUSR1, {}), EPERM);
  }));
}

CASE(denies_threads, GIVEN_BACK("seccomp filter"), BOUND("prctl")) {
  std::atomic<bool> installed{};
  const auto check_refused = [] {
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, nullptr, stay_idle, nullptr), EPERM);
  };
  const pthread_t other = start([&] {
    WAIT_UNTIL(installed);
    check_refused();
  });
  refusing({SYS_clone, SYS_clone3}).install(kAllThreads);
  installed = true;
  join(other);
  check_refused();
}

CASE(denies_vfork, DORMANT_AGAIN("prctl")) {
  use_a_thread();
  refusing({SYS_vfork, SYS_fork}).install();
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) _exit(0);
  CHECK_FAILS(child, EPERM);
}

CASE(strict_mode, GIVEN_BACK("strict mode")) {
  if (prctl(PR_GET_SECCOMP) != 0) skip("needs seccomp, and no filter so far");
  const Channel there = make_pipe();
  const Channel back = make_pipe();
  const pthread_t echo = start([&] {
    CHECK_EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), 0);
    for (char byte = 0; read(there.in, &byte, 1) == 1;) put(back.out, byte);
    syscall(SYS_exit, 0);
  });
  for (char byte = 0; byte < 20; ++byte) {
    put(there.out, byte);
    CHECK_EQUAL(take(back.in), byte);
  }
  close(there.out);
  join(echo);
}

// A daemon that has closed its standard error may get that number for a data file.
CASE(stderr_reused_stays_clean, DORMANT_AGAIN("prctl")) {
  use_a_thread();
  const int saved = dup(STDERR_FILENO);
  close(STDERR_FILENO);
  const int data = open("/tmp", O_TMPFILE | O_RDWR, 0600);
  if (data != STDERR_FILENO) skip("needs O_TMPFILE in /tmp");
  const long installed = refusing({SYS_getrusage}).try_install(kAllThreads);
  const long size = lseek(data, 0, SEEK_END);
  dup2(saved, STDERR_FILENO);
  CHECK_EQUAL(installed, 0);
  CHECK_EQUAL(size, 0);
}

CASE(kills_only_the_thread_that_offends, GIVEN_BACK("seccomp filter"), BOUND("prctl")) {
  const Channel channel = make_pipe();
  const Sleeper bystander = start_sleeper([&] { take(channel.in); });
  join(start([] {
    Filter({SYS_getpgid}, SECCOMP_RET_KILL_THREAD).install();
    getpgid(0);
    FAIL("the thread lives on");
  }));
  put(channel.out);
  join(bystander.thread);
  join(start([] { CHECK(getpgid(0) >= 0); }));
}

CASE(failure_to_synchronise_names_the_thread_with_another_filter, BOUND("prctl")) {
  const Channel channel = make_pipe();
  const Sleeper other =
      start_sleeper([] { refusing({SYS_getsid}).install(); }, [&] { take(channel.in); });
  CHECK_EQUAL(refusing({SYS_getpgid}).try_install(kAllThreads), other.tid);
  CHECK(getpgid(0) >= 0);
  put(channel.out);
  join(other.thread);
}

CASE(another_thread_answers_for_a_call, BOUND("prctl")) {
  std::atomic<int> listener{-1};
  std::atomic<pid_t> tid{};
  const pthread_t caller = start([&] {
    tid = gettid();
    const long fd =
        Filter({SYS_getpgid}, SECCOMP_RET_USER_NOTIF).try_install(SECCOMP_FILTER_FLAG_NEW_LISTENER);
    if (fd < 0) skip("needs seccomp's notifications");
    listener = static_cast<int>(fd);
    CHECK_EQUAL(getpgid(41), 42);
  });
  WAIT_UNTIL(listener >= 0);
  seccomp_notif call{};
  CHECK_EQUAL(ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call), 0);
  CHECK_EQUAL(call.pid, tid);
  seccomp_notif_resp answer{call.id, static_cast<long>(call.data.args[0] + 1), 0, 0};
  CHECK_EQUAL(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer), 0);
  join(caller);
}
