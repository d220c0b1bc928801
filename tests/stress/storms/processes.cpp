// Several threads start processes in every way, among hundreds that lock, allocate, sleep and read.
// Each child reports once, with its own status; a forked one has threads of its own; and no thread
// of the parent runs on in a child.

#include "tests/stress/storms/processes.h"

#include <mutex>
#include <string>

#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"
#include "tests/stress/storms/storm.h"
#include "tests/stress/support/channels.h"
#include "tests/stress/support/stream.h"

namespace {

constexpr int kBystanders = 200;
constexpr int kParents = 4;
constexpr int kChildrenEach = 5;
constexpr int kBell = SIGUSR1;

// Each way starts a child that writes one byte to `report` and ends with `code`, and gives the
// status that the parent saw.
using Way = int (*)(int report, int code);

std::string script(int code) { return "printf x; exit " + std::to_string(code); }

struct ShellCommand {
  std::string text;
  char* argv[4] = {const_cast<char*>("/bin/sh"), const_cast<char*>("-c"), text.data(), nullptr};
};

int by_fork(int report, int code) {
  return status_of(in_child([&] {
    CHECK(is_blocked(kBell) && !is_pending(kBell));
    CHECK(gettid() == getpid());
    const Channel channel = open_channel(Kind::pipe);
    const pthread_t writer = spawn([&] { write_stream(channel.out, 100'000); });
    CHECK(read_stream(channel.in, 100'000) == 100'000);
    join(writer);
    CHECK(write(report, "x", 1) == 1);
    _exit(code);
  }));
}

int by_exec_after(bool shares_memory, int report, int code) {
  const ShellCommand command{script(code)};
  // NOLINTBEGIN(clang-analyzer-*.vfork, clang-analyzer-unix.Vfork): as real programs use it
  const pid_t child = shares_memory ? vfork() : fork();
  if (child == 0) {
    dup2(report, STDOUT_FILENO);
    signal(kBell, SIG_DFL);
    execv(command.argv[0], command.argv);
    _exit(127);
  }
  // NOLINTEND(clang-analyzer-*.vfork, clang-analyzer-unix.Vfork)
  return status_of(child);
}

int by_fork_and_exec(int report, int code) { return by_exec_after(false, report, code); }
int by_vfork(int report, int code) { return by_exec_after(true, report, code); }

int by_posix_spawn(int report, int code) {
  const ShellCommand command{script(code)};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, report, STDOUT_FILENO);
  pid_t child = 0;
  CHECK(posix_spawn(&child, command.argv[0], &actions, nullptr, command.argv, environ) == 0);
  posix_spawn_file_actions_destroy(&actions);
  return status_of(child);
}

int by_popen(int report, int code) {
  FILE* output = popen(script(code).c_str(), "re");
  CHECK(output != nullptr && fgetc(output) == 'x' && write(report, "x", 1) == 1);
  return WEXITSTATUS(pclose(output));
}

int by_system(int report, int code) {
  CHECK(write(report, "x", 1) == 1);
  return WEXITSTATUS(system(("exit " + std::to_string(code)).c_str()));
}

thread_local bool bell_rang;

void on_bell(int, siginfo_t*, void*) { bell_rang = true; }

void start_child(int report, Random& random) {
  block({kBell});
  const Way way = random.one_of<Way>(
      {by_fork, by_fork, by_fork_and_exec, by_vfork, by_posix_spawn, by_popen, by_system});
  const int code = random.between(2, 100);
  bell_rang = false;
  raise(kBell);  // stays pending here, and reaches no child
  CHECK(way(report, code) == code && !bell_rang);
  unblock({kBell});
  CHECK(bell_rang);
}

void start_among_bystanders(Random& random) {
  handle(kBell, on_bell);
  const pid_t pid = getpid();
  const Channel reports = open_channel(Kind::pipe);
  const Channel release = open_channel(Kind::pipe);
  std::atomic<bool> over = false;
  std::atomic<long> turns_taken = 0;
  std::mutex mutex;
  long turns_counted = 0;

  Crew bystanders;
  bystanders.add(kBystanders, random, [&](int index, Random& own) {
    char byte = 0;
    if (index % 2 == 0) CHECK(read(release.in, &byte, 1) == 1);
    do {
      usleep(own.below(20'000));
      [[maybe_unused]] const std::string allocated(own.size(100'000), byte);
      const std::scoped_lock guard(mutex);
      CHECK(getpid() == pid);
      ++turns_counted;
      ++turns_taken;
    } while (!over);
  });
  Crew parents;
  parents.add(kParents, random, [&](int, Random& own) {
    for (int child = 0; child < kChildrenEach; ++child) start_child(reports.out, own);
  });
  parents.join_all();
  over = true;
  write_stream(release.out, kBystanders / 2);
  bystanders.join_all();

  char bytes[2 * kParents * kChildrenEach];
  CHECK(read(reports.in, bytes, sizeof bytes) == kParents * kChildrenEach);
  CHECK(turns_counted == turns_taken);
  close_channel(reports);
  close_channel(release);
}

}  // namespace

void start_and_reap_child(Random& random) {
  handle(kBell, on_bell);
  const Channel report = open_channel(Kind::pipe);
  start_child(report.out, random);
  CHECK_EQUAL(take(report.in), 'x');
  close_channel(report);
}

CASE(processes, IN_CHILDREN_TOO) { run_storm(start_among_bystanders); }
