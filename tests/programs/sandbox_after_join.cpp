// A process that has joined its threads has one thread again. What that thread gives up, the whole
// process has given up, and so have the threads that it starts later.
#include <linux/landlock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/programs/support/filters.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/privileges.h"
#include "tests/programs/support/processes.h"

namespace {

constexpr int kRounds = 3;

// Threads come and go before and after each `confine(round)`, and all of them `check(round)`.
template <class Confine, class Check>
void check_rounds(const Confine& confine, const Check& check) {
  use_a_thread();
  for (int round = 0; round < kRounds; ++round) {
    confine(round);
    use_threads<6>([&](int) {
      for (int i = 0; i < 5; ++i) {
        usleep(100);
        check(round);
      }
    });
    check(round);
  }
}

// For the calls that count a joined thread until the kernel has freed the last of it.
template <class Call>
void call_once_alone(const Call& call) {
  for (; call() != 0; usleep(500)) CHECK_EQUAL(errno, EINVAL);
}

void enter_user_namespace() {
  call_once_alone([] { return unshare(CLONE_NEWUSER); });
}

void need_namespace(int kind) {
  if (status_of(in_child([=] { _exit(unshare(kind) != 0); })) != 0) skip("needs a new namespace");
}

long namespace_of_thread(const char* kind) {
  char path[64];
  snprintf(path, sizeof path, "/proc/thread-self/ns/%s", kind);
  struct stat about{};
  CHECK_EQUAL(stat(path, &about), 0);
  return about.st_ino;
}

void forbid_everywhere(uint64_t access) {
  landlock_ruleset_attr rules{};
  rules.handled_access_fs = access;
  const long fd = syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);
  if (fd < 0) skip("needs Landlock");
  CHECK_EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  CHECK_EQUAL(syscall(SYS_landlock_restrict_self, fd, 0), 0);
}

}  // namespace

CASE(keepcaps_then_setgid, DORMANT_AGAIN("prctl")) {
  need_capabilities(1 << CAP_SETUID | 1 << CAP_SETGID);
  use_a_thread();
  CHECK_EQUAL(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0), 0);
  CHECK_EQUAL(setuid(kNobody), 0);
  keep_only_capabilities(1 << CAP_SETGID);
  CHECK_EQUAL(setgid(kNobody), 0);
  CHECK_EQUAL(getgid(), kNobody);
}

CASE(filter_after_nproc_zero, DORMANT_AGAIN("prctl")) {
  become_unprivileged();
  use_a_thread();
  const rlimit none{};
  CHECK_EQUAL(setrlimit(RLIMIT_NPROC, &none), 0);
  refusing({SYS_execve}).install();
}

CASE(user_namespace, DORMANT_AGAIN("unshare")) {
  need_namespace(CLONE_NEWUSER);
  use_a_thread();
  enter_user_namespace();
}

CASE(user_namespace_and_threads_again, DORMANT_AGAIN("unshare")) {
  need_namespace(CLONE_NEWUSER);
  const long outer = namespace_of_thread("user");
  check_rounds(
      [](int round) {
        if (round == 1) enter_user_namespace();
      },
      [&](int round) { CHECK_EQUAL(namespace_of_thread("user") == outer, round == 0); });
}

// setns refuses a thread that shares its working directory with another.
CASE(mount_namespace_is_entered_in_rounds, DORMANT_AGAIN("setns")) {
  need_namespace(CLONE_NEWNS);
  const int own = open("/proc/self/ns/mnt", O_RDONLY);
  const long expected = namespace_of_thread("mnt");
  const int root = open("/", O_PATH);  // setns moves the root, which would undo a chroot
  check_rounds(
      [&](int) {
        call_once_alone([&] { return setns(own, CLONE_NEWNS); });
        CHECK(fchdir(root) == 0 && chroot(".") == 0);
      },
      [&](int) { CHECK_EQUAL(namespace_of_thread("mnt"), expected); });
}

CASE(uts_namespace_is_left_in_rounds, DORMANT_AGAIN("unshare")) {
  need_namespace(CLONE_NEWUTS);
  long current = 0;
  check_rounds(
      [&](int) {
        const long before = namespace_of_thread("uts");
        CHECK_EQUAL(unshare(CLONE_NEWUTS), 0);
        current = namespace_of_thread("uts");
        CHECK(current != before);
      },
      [&](int) { CHECK_EQUAL(namespace_of_thread("uts"), current); });
}

CASE(capabilities_are_dropped_in_rounds, DORMANT_AGAIN("capset")) {
  static constexpr uint32_t kLeft[kRounds] = {1 << CAP_KILL | 1 << CAP_CHOWN, 1 << CAP_KILL, 0};
  need_capabilities(kLeft[0]);
  check_rounds([](int round) { keep_only_capabilities(kLeft[round]); },
               [](int round) { CHECK_EQUAL(effective_capabilities(), kLeft[round]); });
}

CASE(landlock_is_entered_in_rounds, DORMANT_AGAIN("landlock_restrict_self")) {
  static constexpr uint64_t kAccess[kRounds] = {
      LANDLOCK_ACCESS_FS_MAKE_FIFO, LANDLOCK_ACCESS_FS_READ_DIR, LANDLOCK_ACCESS_FS_MAKE_SYM};
  check_rounds([](int round) { forbid_everywhere(kAccess[round]); },
               [](int round) {
                 const int folder = open("/", O_RDONLY | O_DIRECTORY);
                 if (round == 0) CHECK_EQUAL(close(folder), 0);
                 if (round > 0) CHECK_FAILS(folder, EACCES);
               });
}

CASE(filters_are_stacked_in_rounds, DORMANT_AGAIN("seccomp")) {
  static constexpr uint32_t kCalls[kRounds] = {SYS_getpgid, SYS_getsid, SYS_getpgrp};
  check_rounds([](int round) { refusing({kCalls[round]}).install(); },
               [](int round) {
                 for (int i = 0; i < kRounds; ++i)
                   CHECK_EQUAL(syscall(kCalls[i], 0) < 0, i <= round);
               });
}

CASE(setegid_right_after_joining_a_thread_without_capabilities, BOUND("capset")) {
  need_capabilities(1 << CAP_SETGID);
  for (int round = 0; round < 50; ++round) {
    join(start([] { keep_only_capabilities(0); }));
    CHECK_EQUAL(setegid(1000 + round), 0);
  }
}

CASE(last_thread_to_leave_the_shared_directory_enters_a_mount_namespace, BOUND("unshare")) {
  need_namespace(CLONE_NEWNS);
  const int own = open("/proc/self/ns/mnt", O_RDONLY);
  const int root = open("/", O_PATH);
  static std::atomic<bool> has_left;
  start([] {
    CHECK_EQUAL(unshare(CLONE_FS), 0);
    has_left = true;
    pause();
  });
  WAIT_UNTIL(has_left);
  CHECK_EQUAL(unshare(CLONE_FS), 0);
  CHECK_EQUAL(setns(own, CLONE_NEWNS), 0);
  CHECK(fchdir(root) == 0 && chroot(".") == 0);
}

CASE(filter_against_affinities_after_a_pinned_thread, BOUND("sched_setaffinity prctl")) {
  start_idler();
  join(start([] { pin_to_this_cpu(); }));
  killing_for({SYS_sched_setaffinity}).install(kAllThreads);
  use_threads<4>([](int) { CHECK(gettid() != getpid()); });
}
