// The id that gettid gives names that thread to every part of the kernel, and to other processes.
#include <linux/futex.h>
#include <stddef.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/user.h>

#include "tests/programs/support/helper_process.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/privileges.h"
#include "tests/programs/support/signals.h"

namespace {

// A group in a hierarchy that has no controllers, and is mounted for this process alone.
class Cgroup {
 public:
  Cgroup() {
    if (unshare(CLONE_NEWNS) != 0 ||
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
      skip("needs a mount namespace");
    CHECK(mkdtemp(root_) != nullptr);
    if (mount("none", root_, "cgroup", 0, "none,name=real_tids") != 0) {
      rmdir(root_);
      skip("needs the first version of cgroups");
    }
    // Runs at the same time share the hierarchy.
    snprintf(group_, sizeof group_, "%s/group-XXXXXX", root_);
    CHECK(mkdtemp(group_) != nullptr);
  }

  bool add(pid_t tid) const {
    char path[96];
    snprintf(path, sizeof path, "%s/tasks", group_);
    const int tasks = open(path, O_WRONLY);
    return dprintf(tasks, "%d\n", tid) > 0 && close(tasks) == 0;
  }

  bool holds_caller() const {
    return strstr(text_of("/proc/thread-self/cgroup"), strrchr(group_, '/')) != nullptr;
  }

  bool is_empty() const { return *text_of("%s/tasks", group_) == '\0'; }

  // The hierarchy outlives its last mount unless the kernel has had time to free the group.
  void remove() const {
    CHECK_EQUAL(rmdir(group_), 0);
    usleep(60'000);
    CHECK(umount(root_) == 0 && rmdir(root_) == 0);
  }

 private:
  char root_[32] = "/tmp/real_tids-XXXXXX";
  char group_[64] = "";
};

// `send(tid)` sends SIGUSR1 to a thread that waits for it.
template <class Send>
void check_signal_reaches_the_thread(const Send& send) {
  handle(SIGUSR1, note);
  start_idler();
  const Sleeper target = start_sleeper([] { CHECK_FAILS(pause(), EINTR); });
  send(target.tid);
  WAIT_UNTIL(handled > 0);
  CHECK_EQUAL(handled_by, target.tid);
  join(target.thread);
}

struct RobustLock {
  robust_list link;
  std::atomic<uint32_t> word;
};

}  // namespace

CASE(cgroup_moves_thread, BOUND("cgroup")) {
  const Cgroup group;
  int moved = 0;
  for (const bool by_tid : {true, false}) {
    join(start([&] { moved += group.add(by_tid ? gettid() : 0) && group.holds_caller(); }));
  }
  const bool main_moved = group.holds_caller();
  WAIT_UNTIL(group.is_empty());
  group.remove();
  CHECK(!main_moved);
  CHECK_EQUAL(moved, 2);
}

// A crash handler forks a helper, which finds the thread's stack pointer in the thread's stack.
THREAD_CASE(dumper_attaches_by_tid, BOUND("prctl")) {
  constexpr int kForbidden = 2;
  pthread_attr_t attributes;
  void* low = nullptr;
  size_t size = 0;
  CHECK_EQUAL(pthread_getattr_np(pthread_self(), &attributes), 0);
  CHECK_EQUAL(pthread_attr_getstack(&attributes, &low, &size), 0);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  const int status = status_of(in_child([&, tid = gettid()] {
    const long attached = ptrace(PTRACE_ATTACH, tid, 0, 0);
    if (attached != 0 && errno == EPERM) _exit(kForbidden);
    CHECK_EQUAL(attached, 0);
    CHECK_EQUAL(waitpid(tid, nullptr, __WALL), tid);
    user_regs_struct registers{};
    CHECK_EQUAL(ptrace(PTRACE_GETREGS, tid, 0, &registers), 0);
    CHECK_EQUAL(ptrace(PTRACE_DETACH, tid, 0, 0), 0);
    CHECK(registers.rsp - reinterpret_cast<uintptr_t>(low) < size);
  }));
  if (status == kForbidden) skip("needs ptrace");
  CHECK_EQUAL(status, 0);
}

CASE(pidfd_signals_thread, BOUND("directed_signal")) {
  static constexpr int kOfAThread = O_EXCL;  // PIDFD_THREAD, from Linux 6.9 on
  if (syscall(SYS_pidfd_open, getpid(), kOfAThread) < 0) skip("needs pidfds for threads");
  check_signal_reaches_the_thread([](pid_t tid) {
    const long fd = syscall(SYS_pidfd_open, tid, kOfAThread);
    CHECK(fd >= 0);
    CHECK_EQUAL(syscall(SYS_pidfd_send_signal, fd, SIGUSR1, nullptr, 0), 0);
  });
}

CASE(tgkill_from_another_process, BOUND("directed_signal")) {
  const HelperProcess sender([](pid_t tid) { CHECK_EQUAL(tgkill(getppid(), tid, SIGUSR1), 0); });
  check_signal_reaches_the_thread([&](pid_t tid) { sender.run(tid); });
}

// As a broker of real-time priorities or a manager of virtual machines does.
CASE(reniced_by_another_process, BOUND("changed_from_outside")) {
  const HelperProcess broker([](pid_t tid) { CHECK_EQUAL(setpriority(PRIO_PROCESS, tid, 19), 0); });
  const int before = getpriority(PRIO_PROCESS, 0);
  join(start([&] {
    broker.run(gettid());
    CHECK_EQUAL(getpriority(PRIO_PROCESS, 0), 19);
  }));
  CHECK_EQUAL(getpriority(PRIO_PROCESS, 0), before);
}

// The kernel marks the word only if it holds the id of the thread that dies.
CASE(raw_robust_futex_shared) {
  auto& shared = make_shared<RobustLock>();
  const auto die_as_owner = [&] {
    static robust_list_head head{{&shared.link}, offsetof(RobustLock, word), nullptr};
    shared.link.next = &head.list;
    CHECK_EQUAL(syscall(SYS_set_robust_list, &head, sizeof head), 0);
    shared.word = gettid();
    kill(getpid(), SIGKILL);
  };
  CHECK_EQUAL(status_after(die_as_owner), -SIGKILL);
  join(start([&] { CHECK_EQUAL(shared.word, FUTEX_OWNER_DIED); }));
}

// Older profilers and event loops pass a tid where a pid is documented.
THREAD_CASE(setown_tid) { CHECK_EQUAL(fcntl(make_unix_pair().in, F_SETOWN, gettid()), 0); }

THREAD_CASE(wait_nothread) {
  const pid_t child = in_child([] {});
  join(start([&] { CHECK_FAILS(waitpid(child, nullptr, __WNOTHREAD), ECHILD); }));
  CHECK_EQUAL(waitpid(child, nullptr, __WNOTHREAD), child);
}

CASE(another_process_sees_a_name_given_before_the_tid_was_known) {
  const HelperProcess reader([](pid_t tid) {
    CHECK_EQUAL(strcmp(text_of("/proc/%d/task/%d/comm", getppid(), tid), "early\n"), 0);
  });
  join(start([&] {
    prctl(PR_SET_NAME, "early");
    reader.run(gettid());
  }));
}

CASE(tgkill_from_another_process_after_a_chroot, BOUND("directed_signal")) {
  need_capabilities(1 << CAP_SYS_CHROOT);
  const int root = open("/", O_PATH);
  const HelperProcess sender([](pid_t tid) { CHECK_EQUAL(tgkill(getppid(), tid, SIGUSR1), 0); });
  check_signal_reaches_the_thread([&](pid_t tid) {
    CHECK_EQUAL(chroot("/dev"), 0);
    sender.run(tid);
  });
  CHECK(fchdir(root) == 0 && chroot(".") == 0);
}
