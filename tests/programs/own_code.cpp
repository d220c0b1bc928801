// The protection of a program's code is the program's to choose, and nothing else changes it.
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/programs/support/processes.h"

// Functions with a system call each, and beside them a page of code to write to.
extern "C" char callers[], hooked[];
asm(R"(
  .pushsection .text
  .balign 16
  callers:
  .rept 512
    .cfi_startproc
    mov $110, %eax  # getppid
    syscall
    ret
    .cfi_endproc
    .balign 16
  .endr
  .balign 4096
  hooked:
    ret
  .balign 4096
  .popsection
)");

namespace {

constexpr int kCallers = 512;
constexpr int kCallerSize = 16;
constexpr int kCallsToBeHot = 8;

// Each call is new only once in a process, so each round has a process of its own.
constexpr int kRounds = 15;

void make_hot(int caller) {
  const auto call = reinterpret_cast<long (*)()>(callers + caller * kCallerSize);
  for (int i = 0; i < kCallsToBeHot; ++i) CHECK(call() > 0);
}

void hook_while_another_thread_makes_calls() {
  std::atomic<bool> started{}, done{};
  const pthread_t hooker = start([&] {
    make_hot(0);
    volatile char* const target = hooked + 64;
    for (started = true; !done;) {
      CHECK_EQUAL(mprotect(hooked, 4096, PROT_READ | PROT_WRITE | PROT_EXEC), 0);
      for (int i = 0; i < 2000; ++i) *target = static_cast<char>(i);
      CHECK_EQUAL(mprotect(hooked, 4096, PROT_READ | PROT_EXEC), 0);
      for (int i = 0; i < 2000; ++i) asm volatile("");
    }
  });
  spin_until(started);
  for (int caller = 1; caller < kCallers; ++caller) make_hot(caller);
  done = true;
  join(hooker);
}

void make_many_kinds_of_call() {
  rusage usage{};
  struct stat about{};
  char path[4096];
  for (int i = 0; i < kCallsToBeHot; ++i) {
    CHECK(getppid() > 0 && getuid() == geteuid() && getgid() == getegid());
    CHECK(getpgrp() >= 0 && getsid(0) >= 0 && alarm(0) == 0);
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && fstat(STDOUT_FILENO, &about) == 0);
    CHECK(getcwd(path, sizeof path) != nullptr && access("/", F_OK) == 0);
    CHECK(close(dup(STDOUT_FILENO)) == 0 && sched_yield() == 0 && usleep(100) == 0);
    umask(022);
    lseek(STDOUT_FILENO, 0, SEEK_CUR);
    getpriority(PRIO_PROCESS, 0);
  }
}

void check_has_no_writable_code(pid_t pid) {
  char line[512];
  snprintf(line, sizeof line, "/proc/%d/maps", pid);
  FILE* maps = fopen(line, "re");
  if (maps == nullptr) return;  // it has ended
  while (fgets(line, sizeof line, maps) != nullptr) CHECK_THAT(!strstr(line, " rwx"), line);
  fclose(maps);
}

}  // namespace

CASE(made_writable, IN_CHILDREN_ONLY) {
  for (int round = 0; round < kRounds; ++round) {
    CHECK_EQUAL(status_of(in_child(hook_while_another_thread_makes_calls)), 0);
  }
}

CASE(never_writable, IN_CHILDREN_ONLY) {
  for (int round = 0; round < kRounds; ++round) {
    const pid_t child = in_child([] { join(start(&make_many_kinds_of_call)); });
    int status = -1;
    while (waitpid(child, &status, WNOHANG) == 0) check_has_no_writable_code(child);
    CHECK_EQUAL(status, 0);
  }
}
