// The main thread is the leader of its thread group, before and after there are other threads. What
// the kernel ties to the process's id, it ties to that thread.
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/user.h>
#include <sys/utsname.h>

#include "tests/programs/support/futex.h"
#include "tests/programs/support/helper_process.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/privileges.h"
#include "tests/programs/support/proc_text.h"
#include "tests/programs/support/signals.h"

namespace {

constexpr int kRounds = 50;

bool write_to(const char* path, const char* text) {
  const long size = strlen(text);
  return write(open(path, O_WRONLY), text, size) == size;
}

int own_nice_value() { return getpriority(PRIO_PROCESS, 0); }

void need_tracing() {
  if (status_of(in_child([] { _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0); })) != 0)
    skip("needs ptrace");
}

}  // namespace

// Editors and supervisors look there for the processes that they have to end.
CASE(children_of_main) {
  if (access("/proc/thread-self/children", R_OK) != 0) skip("needs the children file of /proc");
  start_idler();
  const pid_t child = in_child([] { pause(); });
  const pid_t listed = atoi(text_of("/proc/%d/task/%d/children", getpid(), getpid()));
  kill(child, SIGKILL);
  CHECK_EQUAL(status_of(child), -SIGKILL);
  CHECK_EQUAL(listed, child);
}

// The kernel takes this write only from the thread that /proc/self names.
CASE(loginuid_from_main, DORMANT_AGAIN("/proc/thread-self/attr")) {
  const auto log_in = [] { return write_to("/proc/self/loginuid", "12345"); };
  if (status_of(in_child([&] { _exit(!log_in()); })) != 0) skip("cannot set the login id");
  use_a_thread();
  CHECK(log_in());
}

CASE(tid_address_from_before_the_first_thread) {
  static Word alive{1};
  syscall(SYS_set_tid_address, &alive);
  start([] {
    while (alive != 0) futex(&alive, FUTEX_WAIT, 1);
    puts("ok");
    exit(0);
  });
  pthread_exit(nullptr);
}

// Without privilege, a thread can read no timer slack but its own.
CASE(proc_self_is_main) {
  become_unprivileged();
  CHECK_EQUAL(prctl(PR_SET_DUMPABLE, 1), 0);
  use_a_thread();
  settle();
  CHECK_EQUAL(*field_of_stat(text_of("/proc/self/stat"), 3), 'R');
  CHECK_EQUAL(prctl(PR_SET_TIMERSLACK, 70'000L), 0);
  CHECK_EQUAL(atoi(text_of("/proc/self/timerslack_ns")), 70'000);
}

CASE(self_comm_renames_main) {
  join(start([leader = pthread_self()] { CHECK_EQUAL(pthread_setname_np(leader, "second"), 0); }));
  CHECK(strcmp(text_of("/proc/self/comm"), "second\n") == 0);
  CHECK(write_to("/proc/self/comm", "third"));
  char name[16] = "";
  CHECK_THAT(prctl(PR_GET_NAME, name) == 0 && strcmp(name, "third") == 0, name);
}

CASE(ptrace_own_child, BOUND("ptrace")) {
  need_tracing();
  start_idler();
  const pid_t child = in_child([] {
    CHECK_EQUAL(ptrace(PTRACE_TRACEME, 0, 0, 0), 0);
    raise(SIGSTOP);
    _exit(7);
  });
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
  user_regs_struct registers{};
  const bool controls =
      ptrace(PTRACE_GETREGS, child, 0, &registers) == 0 && ptrace(PTRACE_CONT, child, 0, 0) == 0;
  if (!controls) kill(child, SIGKILL);
  CHECK(controls);
  CHECK_EQUAL(status_of(child), 7);
}

// As checks for a debugger do. The child gets no signal, so it never stops.
CASE(traceme_after_thread, IN_CHILDREN_ONLY, DORMANT_AGAIN("traced")) {
  need_tracing();
  const pid_t child = in_child([] {
    use_a_thread();
    CHECK_EQUAL(ptrace(PTRACE_TRACEME, 0, 0, 0), 0);
    utsname system{};
    CHECK_EQUAL(uname(&system), 0);
  });
  int status = -1;
  CHECK_EQUAL(waitpid(child, &status, 0), child);
  if (WIFSTOPPED(status)) kill(child, SIGKILL);
  CHECK_EQUAL(status, 0);
}

CASE(renice_from_outside, BOUND("changed_from_outside inherited")) {
  const int wanted = own_nice_value() + 3;
  if (wanted > 19) skip("is too nice already");
  const HelperProcess renicer(
      [=](pid_t pid) { CHECK_EQUAL(setpriority(PRIO_PROCESS, pid, wanted), 0); });
  start_idler();
  renicer.run(getpid());
  WAIT_UNTIL(own_nice_value() == wanted);
  const auto check = [=] { CHECK_EQUAL(own_nice_value(), wanted); };
  join(start(check));
  CHECK_EQUAL(status_of(in_child(check)), 0);
  check();
}

// A signal for the process prefers the leader, which here is the thread whose call raises it.
CASE(sigio_of_a_write_comes_before_it_returns) {
  use_a_thread();
  handle(SIGIO, note, SA_RESTART);
  const Channel channel = make_pipe();
  CHECK(fcntl(channel.in, F_SETOWN, getpid()) == 0 && fcntl(channel.in, F_SETFL, O_ASYNC) == 0);
  for (int round = 0; round < kRounds; ++round) {
    handled = 0;
    put(channel.out);
    CHECK_EQUAL(handled, 1);
    take(channel.in);
    usleep(200);
  }
}

CASE(sigio_of_a_mkdir_comes_before_it_returns) {
  use_a_thread();
  handle(SIGIO, note, SA_RESTART);
  char path[] = "/tmp/leader-XXXXXX";
  CHECK(mkdtemp(path) != nullptr);
  const int folder = open(path, O_RDONLY);
  int round = 0;
  int late = 0;
  for (; round < kRounds && fcntl(folder, F_NOTIFY, DN_CREATE) == 0; ++round) {
    handled = 0;
    CHECK_EQUAL(mkdirat(folder, "new", 0700), 0);
    late += handled == 0;
    WAIT_UNTIL(handled > 0);
    CHECK_EQUAL(unlinkat(folder, "new", AT_REMOVEDIR), 0);
    usleep(200);
  }
  rmdir(path);
  if (round == 0) skip("needs directory notifications");
  CHECK_EQUAL(late, 0);
}

ROLE(has_no_death_signal) {
  int number = -1;
  CHECK_EQUAL(prctl(PR_GET_PDEATHSIG, &number), 0);
  CHECK_EQUAL(number, 0);
  use_a_thread();
  puts("ok");
}

// The exec must not bring it back.
CASE(death_signal_cleared_by_setuid) {
  need_root();
  CHECK_EQUAL(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);
  use_a_thread();
  CHECK(seteuid(kNobody) == 0 && seteuid(0) == 0);
  exec_role("has_no_death_signal");
}
