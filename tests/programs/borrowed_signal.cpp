// A library that repeats a call on every thread may borrow signal 33 for it, which glibc uses in
// the same way for the setuid family.
#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/signals.h"

namespace {

constexpr int kBorrowed = 33;
constexpr int kThreads = 4;

// As the kernel lays it out. glibc's sigaction refuses the number.
struct RawAction {
  long words[4];
};

RawAction swap_action(int number, const RawAction* action) {
  RawAction before{};
  CHECK_EQUAL(syscall(SYS_rt_sigaction, number, action, &before, sizeof(long)), 0);
  return before;
}

void check_can_be_borrowed(int (*send)(pid_t pid, pid_t tid, int number)) {
  // Only root can change its id, but the call goes to every thread for anyone.
  const uid_t user = geteuid() == 0 ? 65534 : geteuid();
  const Channel go = make_pipe();
  std::atomic<pid_t> tids[kThreads]{};
  const Threads threads(kThreads, [&](int index) {
    tids[index] = gettid();
    take(go.in);
    CHECK_EQUAL(geteuid(), user);
  });
  handle(SIGUSR1, note, SA_RESTART);  // for an action with a way to return
  const RawAction own = swap_action(SIGUSR1, nullptr);
  const RawAction glibcs = swap_action(kBorrowed, &own);
  const auto check_reaches = [&](pid_t tid) {
    const int before = handled;
    CHECK_EQUAL(send(getpid(), tid, kBorrowed), 0);
    WAIT_UNTIL(handled > before);
    CHECK(handled_by == tid && last_signal.si_signo == kBorrowed);
  };
  for (const std::atomic<pid_t>& tid : tids) {
    WAIT_UNTIL(tid != 0);
    check_reaches(tid);
  }
  check_reaches(gettid());
  swap_action(kBorrowed, &glibcs);

  CHECK_EQUAL(setuid(user), 0);
  for (int index = 0; index < kThreads; ++index) put(go.out);
  threads.join();
  CHECK_EQUAL(handled, kThreads + 1);
}

}  // namespace

CASE(sent_through_tgkill) { check_can_be_borrowed(tgkill); }

CASE(sent_through_syscall) {
  check_can_be_borrowed([](pid_t pid, pid_t tid, int number) {
    return static_cast<int>(syscall(SYS_tgkill, pid, tid, number));
  });
}
