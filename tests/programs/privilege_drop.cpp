// Dropping root reaches every kernel thread of the process, as its parent sees them.
#include <grp.h>
#include <sys/resource.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/proc_text.h"
#include "tests/programs/support/processes.h"

namespace {

constexpr int kNobody = 65534;

// Threads that wait, spin, block in the kernel and have kernel state of their own.
void start_all_sorts() {
  static const std::atomic<bool> never{};
  static const Channel idle = make_pipe();
  start([] { spin_until(never); });
  start([] { take(idle.in); });
  start([] { splice(idle.in, nullptr, make_pipe().out, nullptr, 1, 0); });
  std::atomic<bool> has_state{};
  start([&] {
    CHECK_EQUAL(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1), 0);
    has_state = true;
    take(idle.in);
  });
  WAIT_UNTIL(has_state);
  settle();
}

void check_every_task_of(pid_t pid) {
  const int count = check_each_task_of(pid, [](const char* status) {
    CHECK_THAT(strstr(status, "Uid:\t65534\t65534\t65534\t65534\n"), status);
    CHECK_THAT(strstr(status, "Gid:\t65534\t65534\t65534\t65534\n"), status);
    CHECK_EQUAL(number_after(status, "Groups:", 10), kNobody);
    CHECK_EQUAL(number_after(status, "CapPrm:", 16), 0);
  });
  CHECK(count > 1);
}

}  // namespace

THREAD_CASE(no_kernel_thread_keeps_root, BOUND("setpriority"), IN_CHILDREN_TOO) {
  need_root();
  const Channel channel = make_unix_pair();
  const pid_t child = in_child([&] {
    start_all_sorts();
    join(start([] {
      const gid_t group = kNobody;
      CHECK(setgroups(1, &group) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0);
    }));
    CHECK_FAILS(setuid(0), EPERM);
    start_all_sorts();
    put(channel.out);
    take(channel.out);
  });
  close(channel.out);
  take(channel.in);
  check_every_task_of(child);
  put(channel.in);
  CHECK_EQUAL(status_of(child), 0);
}

THREAD_CASE(effective_id_can_be_dropped_and_regained, BOUND("setpriority")) {
  need_root();
  start_all_sorts();
  for (const int id : {kNobody, 0, kNobody, 0}) {
    CHECK_EQUAL(seteuid(id), 0);
    Threads(8, [&](int) {
      usleep(100);
      CHECK_EQUAL(geteuid(), id);
    }).join();
  }
}
