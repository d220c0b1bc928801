// fork, vfork, posix_spawn and exec from a threaded process: what the child inherits, and that the
// parent is left as it was.
#include <dirent.h>
#include <semaphore.h>
#include <sys/prctl.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/locks.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

void check_threads_work() {
  const Channel channel = make_pipe();
  const pthread_t writer = put_soon(channel.out);
  CHECK_EQUAL(take(channel.in), 'x');
  join(writer);
}

void check_single_threaded() {
  CHECK_EQUAL(gettid(), getpid());
  CHECK_EQUAL(number_after(text_of("/proc/self/task/%d/status", gettid()), "\nPid:", 10), getpid());
}

void prepare_signals_for_exec() {
  handle(SIGUSR1, note);
  handle(SIGSYS, note);
  signal(SIGUSR2, SIG_IGN);
  signal(SIGURG, SIG_IGN);
  block({SIGHUP, SIGSYS});
}

void check_signals_before_exec() {
  CHECK(disposition_of(SIGUSR2) == SIG_IGN && disposition_of(SIGURG) == SIG_IGN);
  CHECK(is_blocked(SIGHUP) && is_blocked(SIGSYS) && !is_blocked(SIGURG));
  handled = 0;
  raise(SIGUSR1);
  CHECK_EQUAL(handled, 1);
}

}  // namespace

// The kernel's own account, after prepare_signals_for_exec() and an exec.
ROLE(after_exec) {
  const auto bit = [](int number) { return 1L << (number - 1); };
  const char* status = text_of("/proc/self/status");
  constexpr long kStandard = 0x7fffffff;  // posix_spawn ignores two of glibc's own
  CHECK_EQUAL(number_after(status, "SigBlk:", 16), bit(SIGHUP) | bit(SIGSYS));
  CHECK_EQUAL(number_after(status, "SigIgn:", 16) & kStandard, bit(SIGUSR2) | bit(SIGURG));
  CHECK_EQUAL(number_after(status, "SigCgt:", 16) & kStandard, 0);
  CHECK_EQUAL(number_after(status, "Threads:", 10), 1);
  DIR* descriptors = opendir("/proc/self/fd");
  while (const dirent* entry = readdir(descriptors))
    CHECK(atoi(entry->d_name) <= dirfd(descriptors));
  check_single_threaded();
  check_threads_work();
}

THREAD_CASE(exec_passes_on_the_mask_and_ignored_signals, IN_CHILDREN_TOO) {
  closefrom(3);
  prepare_signals_for_exec();
  CHECK_EQUAL(status_of(in_child([] { exec_role("after_exec"); })), 0);
  CHECK_EQUAL(status_of(spawn_role("after_exec")), 0);
  const auto among_other_threads = [] {
    const std::atomic<bool> never{};
    start([&] { spin_until(never); });
    start([] { pause(); });
    settle();
    exec_role("after_exec");
  };
  CHECK_EQUAL(status_after(among_other_threads), 0);
  check_signals_before_exec();
}

ROLE(expect_pending_signals) { CHECK(is_pending(SIGUSR1) && is_pending(SIGUSR2)); }

THREAD_CASE(exec_keeps_pending_signals) {
  block({SIGUSR1, SIGUSR2});
  const auto exec_with_two_pending = [] {
    raise(SIGUSR1);
    kill(getpid(), SIGUSR2);
    exec_role("expect_pending_signals");
  };
  CHECK_EQUAL(status_after(exec_with_two_pending), 0);
}

THREAD_CASE(failed_exec_changes_nothing) {
  prepare_signals_for_exec();
  raise(SIGHUP);
  CHECK_FAILS(execl("/no/such/file", "file", nullptr), ENOENT);
  pid_t child = 0;
  CHECK_EQUAL(posix_spawn(&child, "/no/such/file", nullptr, nullptr, environ, environ), ENOENT);
  check_signals_before_exec();
  CHECK(is_pending(SIGHUP));
  std::atomic<bool> ran{};
  soon([&] { ran = true; });
  spin_until(ran);
}

THREAD_CASE(other_threads_outlive_failed_execs_whatever_is_ignored) {
  handle(SIGUSR1, note);
  signal(SIGUSR2, [](int) {});
  for (const int number : {SIGURG, SIGSYS}) {
    signal(number, SIG_IGN);
    std::atomic<bool> done{};
    const pthread_t spinner = start([&] { spin_until(done); });
    const pthread_t caller = start([&] {
      while (!done) raise(SIGUSR2);
    });
    const pthread_t loader = start([] {
      for (int i = 0; i < 1000; ++i) CHECK_FAILS(execl("/no/such/file", "file", nullptr), ENOENT);
    });
    do {
      signal_times(spinner, SIGUSR1, 1);
    } while (pthread_tryjoin_np(loader, nullptr) == EBUSY);
    done = true;
    join(spinner);
    join(caller);
    signal(number, SIG_DFL);
  }
}

// The child is on the standard streams.
ROLE(talk_to_child) {
  settle();
  put(STDOUT_FILENO);
  CHECK_EQUAL(take(STDIN_FILENO), 'x');
}

THREAD_CASE(exec_is_not_the_death_of_a_parent) {
  const auto fork_and_exec = [] {
    const Channel channel = make_unix_pair();
    in_child([&] {
      CHECK_EQUAL(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);
      put(channel.in);
      put(channel.in, take(channel.in));
    });
    close(channel.in);
    take(channel.out);
    for (const int fd : {0, 1}) dup2(channel.out, fd);
    exec_role("talk_to_child");
  };
  CHECK_EQUAL(status_after(fork_and_exec), 0);
}

CASE(parent_death_signal_is_the_main_threads_alone, BOUND("prctl")) {
  const auto current = [] {
    int number = -1;
    CHECK_EQUAL(prctl(PR_GET_PDEATHSIG, &number), 0);
    return number;
  };
  for (const int number : {SIGTERM, SIGKILL}) {
    CHECK_EQUAL(prctl(PR_SET_PDEATHSIG, number), 0);
    join(start([&] { CHECK_EQUAL(current(), 0); }));
    CHECK_EQUAL(current(), number);
  }
}

THREAD_CASE(fork_passes_on_handlers_and_mask_but_nothing_pending, IN_CHILDREN_TOO) {
  prepare_signals_for_exec();
  raise(SIGHUP);
  kill(getpid(), SIGSYS);
  const stack_t stack{plenty, 0, 1 << 20};
  sigaltstack(&stack, nullptr);
  const pid_t child = in_child([] {
    stack_t inherited;
    sigaltstack(nullptr, &inherited);
    CHECK(inherited.ss_sp == plenty && !is_pending(SIGHUP) && !is_pending(SIGSYS));
    check_single_threaded();
    check_signals_before_exec();
    check_threads_work();
    CHECK_EQUAL(status_after(&check_threads_work), 0);
  });
  CHECK_EQUAL(status_of(child), 0);
  CHECK(is_pending(SIGHUP) && is_pending(SIGSYS));
}

THREAD_CASE(every_way_to_fork_gives_a_working_child) {
  for (const auto way :
       {+[] { return _Fork(); }, +[] { return static_cast<pid_t>(syscall(SYS_fork)); },
        +[] { return static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L)); }}) {
    const pid_t child = way();
    if (child == 0) _exit(usleep(1000) == 0 && gettid() == getpid() ? 9 : 1);
    CHECK_EQUAL(status_of(child), 9);
  }
}

THREAD_CASE(fork_from_a_handler_returns_in_both) {
  static pid_t child = -1;
  signal(SIGUSR1, [](int) { child = _Fork(); });
  raise(SIGUSR1);
  if (child == 0) _exit(is_blocked(SIGUSR1) ? 1 : 9);
  CHECK_EQUAL(status_of(child), 9);
}

CASE(child_sees_none_of_the_parents_waiters, IN_CHILDREN_TOO) {
  static Monitor monitor;
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  const pthread_t sleeper = start([] { monitor.wait(); });
  WAIT_UNTIL(monitor.waiters() == 1);
  lock(mutex);
  const pthread_t contender = start([] { lock(mutex); });
  settle();
  const pid_t child = in_child([] {
    pthread_cond_signal(&monitor.cond);
    unlock(mutex);
    settle();
    CHECK_EQUAL(monitor.waiters(), 1);
    CHECK_EQUAL(pthread_mutex_trylock(&mutex), 0);
    check_threads_work();
  });
  CHECK_EQUAL(status_of(child), 0);
  unlock(mutex);
  pthread_cond_signal(&monitor.cond);
  join(contender);
  join(sleeper);
}

THREAD_CASE(parent_and_child_wait_on_one_descriptor, IN_CHILDREN_TOO) {
  const Channel channel = make_unix_pair();
  const auto take_five = [&] { Threads(5, [&](int) { take(channel.in); }).join(); };
  const pthread_t reader = start(take_five);
  settle();
  const pid_t child = in_child(take_five);
  settle();
  for (int i = 0; i < 10; ++i) put(channel.out);
  join(reader);
  CHECK_EQUAL(status_of(child), 0);
}

THREAD_CASE(vfork_child_shares_memory_and_nothing_else) {
  prepare_signals_for_exec();
  static const Channel channel = make_pipe();
  static volatile pid_t seen;
  for (int round = 0; round < 20; ++round) {
    // NOLINTBEGIN(clang-analyzer-*): Linux allows these calls, and real programs make them
    const pid_t child = vfork();
    if (child == 0) {
      signal(SIGUSR1, SIG_DFL);
      unblock({SIGHUP});
      dup2(STDIN_FILENO, channel.in);
      closefrom(3);
      usleep(100);
      seen = gettid();
      _exit(9);
    }
    // NOLINTEND(clang-analyzer-*)
    CHECK_EQUAL(seen, child);
    CHECK_EQUAL(status_of(child), 9);
  }
  check_signals_before_exec();
  put_soon(channel.out);
  CHECK_EQUAL(take(channel.in), 'x');
}

THREAD_CASE(other_threads_run_while_a_shared_memory_child_waits) {
  static const Channel channel = make_pipe();
  put_soon(channel.out);
  const auto wait_for_byte = [](void*) -> int { return take(channel.in); };
  const pid_t child =
      clone(wait_for_byte, plenty + 65536, CLONE_VM | CLONE_VFORK | SIGCHLD, nullptr);
  CHECK_EQUAL(status_of(child), 'x');
}

ROLE(echo_one_byte) {
  CHECK(is_blocked(SIGTERM) && disposition_of(SIGUSR2) == SIG_DFL);
  put(STDOUT_FILENO, take(STDIN_FILENO));
}

CASE(threads_spawn_children_with_actions_and_attributes) {
  prepare_signals_for_exec();
  Threads(8, [](int index) {
    const Channel channel = make_unix_pair();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int fd : {0, 1}) posix_spawn_file_actions_adddup2(&actions, channel.in, fd);
    posix_spawn_file_actions_addclosefrom_np(&actions, 3);
    posix_spawnattr_t attributes;
    const sigset_t set = set_of({SIGTERM, SIGUSR2});
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &set);
    posix_spawnattr_setsigdefault(&attributes, &set);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    const pid_t child = spawn_role("echo_one_byte", &actions, &attributes);
    put(channel.out, index);
    CHECK_EQUAL(take(channel.out), index);
    CHECK_EQUAL(status_of(child), 0);
  }).join();
  check_signals_before_exec();
}

CASE(threads_run_shell_commands) {
  Threads(4, [](int) {
    CHECK_EQUAL(system("exit 3"), W_EXITCODE(3, 0));
    FILE* shell = popen("echo hello", "re");
    char line[16];
    CHECK(fgets(line, sizeof line, shell) != nullptr && strcmp(line, "hello\n") == 0);
    CHECK_EQUAL(pclose(shell), 0);
  }).join();
}

THREAD_CASE(any_thread_reaps_any_threads_child) {
  pid_t child = 0;
  join(start([&] { child = in_child([] { _exit(4); }); }));
  CHECK_EQUAL(status_of(child), 4);
}

THREAD_CASE(daemon_goes_on_with_threads, IN_CHILDREN_TOO) {
  const Channel report = make_pipe();
  const auto become_daemon = [&] {
    CHECK_EQUAL(daemon(0, 1), 0);
    alarm(60);  // it has left the process group, so nobody else would end a hang
    dup2(report.out, STDOUT_FILENO);
    closefrom(3);
    check_threads_work();
    put(STDOUT_FILENO, getsid(0) == getpid() ? 'y' : 'n');
    _exit(0);
  };
  CHECK_EQUAL(status_after(become_daemon), 0);
  close(report.out);
  CHECK_EQUAL(take(report.in), 'y');
  CHECK_EQUAL(drain(report.in), 0);
}

// Every function here is async-signal-safe.
THREAD_CASE(child_of_a_handler_returns_into_sem_post) {
  constexpr int kForks = 300;
  static std::atomic<int> forks;
  static std::atomic<bool> is_child;
  handle(SIGUSR1, [](int, siginfo_t*, void*) {
    const pid_t child = _Fork();
    is_child = child == 0;
    if (child == 0) return;
    CHECK_EQUAL(status_of(child), 0);
    ++forks;
  });
  const pthread_t poster = start([] {
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    while (forks < kForks) {
      sem_post(&semaphore);
      if (is_child) _exit(0);
    }
  });
  for (int sent = 1; sent <= kForks; ++sent) {
    usleep(1500);
    CHECK_EQUAL(pthread_kill(poster, SIGUSR1), 0);
    WAIT_UNTIL(forks == sent);
  }
  join(poster);
}
