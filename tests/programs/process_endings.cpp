// However a threaded process ends or stops, its parent sees the right status.
#include <sys/resource.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

void fault() { *static_cast<volatile char*>(map_pages(1, PROT_NONE)) = 1; }

void overflow() {
  for (;;) *static_cast<volatile char*>(alloca(256)) = 1;
}

}  // namespace

THREAD_CASE(exit_from_any_thread_ends_them_all, IN_CHILDREN_TOO) {
  const auto among_busy_threads = [](void (*end)(int)) {
    return status_after([=] {
      const std::atomic<bool> never{};
      start([&] { spin_until(never); });
      start([] { take(make_pipe().in); });
      settle();
      end(5);
    });
  };
  CHECK_EQUAL(among_busy_threads(exit), 5);
  CHECK_EQUAL(among_busy_threads(_exit), 5);
}

THREAD_CASE(raw_exit_of_the_only_thread_gives_its_code) {
  CHECK_EQUAL(status_of(in_child([] { syscall(SYS_exit, 6); })), 6);
}

THREAD_CASE(crashes_give_their_signal, IN_CHILDREN_TOO) {
  CHECK_EQUAL(status_after(&fault), -SIGSEGV);
  CHECK_EQUAL(status_after(&overflow), -SIGSEGV);
  CHECK_EQUAL(status_after([] { abort(); }), -SIGABRT);
  CHECK_EQUAL(status_after([] { __builtin_trap(); }), -SIGILL);
}

THREAD_CASE(default_actions_apply, IN_CHILDREN_TOO) {
  for (const int number : {SIGTERM, SIGSYS, SIGSEGV, SIGKILL, SIGRTMIN}) {
    CHECK_EQUAL(status_after([=] { raise(number); }), -number);
  }
  for (const int number : {SIGURG, SIGWINCH, SIGCHLD, SIGCONT}) {
    CHECK_EQUAL(status_after([=] { raise(number); }), 0);
  }
  const auto write_to_nobody = [] {
    const Channel channel = make_pipe();
    close(channel.in);
    put(channel.out);
  };
  CHECK_EQUAL(status_after(write_to_nobody), -SIGPIPE);
}

THREAD_CASE(fault_that_cannot_be_handled_kills, IN_CHILDREN_TOO) {
  handle(SIGSEGV, [](int, siginfo_t*, void*) { _exit(1); });
  CHECK_EQUAL(status_after(&overflow), -SIGSEGV);  // no room for the handler
  block({SIGSEGV});
  CHECK_EQUAL(status_after(&fault), -SIGSEGV);
  unblock({SIGSEGV});
  signal(SIGSEGV, SIG_IGN);
  CHECK_EQUAL(status_after(&fault), -SIGSEGV);
  handle(SIGSEGV, note, SA_RESETHAND);
  CHECK_EQUAL(status_after(&fault), -SIGSEGV);
}

THREAD_CASE(fatal_signal_waits_while_every_thread_blocks_it, IN_CHILDREN_TOO) {
  auto& survived = make_shared<std::atomic<bool>>();
  block({SIGTERM});
  const auto hold_then_allow = [&] {
    CHECK_EQUAL(status_of(in_child([] { kill(getppid(), SIGTERM); })), 0);
    settle();
    survived = is_pending(SIGTERM);
    unblock({SIGTERM});
  };
  CHECK_EQUAL(status_after(hold_then_allow), -SIGTERM);
  CHECK(survived);
}

THREAD_CASE(crash_dumps_core, IN_CHILDREN_TOO) {
  rlimit limit{};
  getrlimit(RLIMIT_CORE, &limit);
  limit.rlim_cur = 1 << 20;
  if (strpbrk(text_of("/proc/sys/kernel/core_pattern"), "|/@") ||
      setrlimit(RLIMIT_CORE, &limit) != 0) {
    skip("cores do not go to the working directory");
  }
  const pid_t child = in_child([] {
    FILE* filter = fopen("/proc/self/coredump_filter", "w");
    fputs("0", filter);  // leaves out the memory, so that the core fits the limit
    fclose(filter);
    join(start(&fault));
  });
  int status = 0;
  CHECK_EQUAL(waitpid(child, &status, 0), child);
  CHECK(WTERMSIG(status) == SIGSEGV && WCOREDUMP(status));
}

THREAD_CASE(stopping_and_continuing_disturbs_no_wait, IN_CHILDREN_TOO) {
  const Channel channel = make_pipe();
  const pid_t child = in_child([&] {
    const pthread_t reader = start([&] { take(channel.in); });
    const pthread_t sleeper = start([] { CHECK_EQUAL(usleep(50'000), 0); });
    join(soon([] { raise(SIGSTOP); }));
    join(reader);
    join(sleeper);
  });
  int status = 0;
  CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
  kill(child, SIGCONT);
  put(channel.out);
  CHECK_EQUAL(status_of(child), 0);
}
