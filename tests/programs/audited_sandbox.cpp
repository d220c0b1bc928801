// Once every thread of the program is confined, another process finds no kernel thread in it that
// is not.
#include "tests/programs/support/filters.h"
#include "tests/programs/support/helper_process.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/privileges.h"
#include "tests/programs/support/proc_text.h"

namespace {

void check_has_no_capabilities(const char* status) {
  CHECK_EQUAL(number_after(status, "CapEff:", 16), 0);
  CHECK_EQUAL(number_after(status, "CapPrm:", 16), 0);
}

void check_has_a_filter(const char* status) {
  CHECK_EQUAL(number_after(status, "NoNewPrivs:", 10), 1);
  CHECK_EQUAL(number_after(status, "Seccomp:", 10), SECCOMP_MODE_FILTER);
}

// Gives the status of each kernel thread to `check`.
HelperProcess auditor(void (*check)(const char* status)) {
  return HelperProcess([=](pid_t pid) { CHECK(check_each_task_of(pid, check) > 0); });
}

void audit_after_each_thread_does(void (*confine)(), const HelperProcess& audit) {
  constexpr int kThreads = 6;
  pthread_barrier_t step;
  pthread_barrier_init(&step, nullptr, kThreads + 1);
  const Threads threads(kThreads, [&](int) {
    confine();
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
  });
  confine();
  pthread_barrier_wait(&step);
  audit.run(getpid());
  pthread_barrier_wait(&step);
  threads.join();
}

}  // namespace

CASE(sandbox_covers_process, DORMANT_AGAIN("capset")) {
  const HelperProcess audit = auditor([](const char* status) {
    check_has_no_capabilities(status);
    check_has_a_filter(status);
  });
  use_a_thread();
  keep_only_capabilities(0);
  refusing({SYS_execve}).install();
  audit.run(getpid());
}

CASE(every_thread_drops_its_capabilities, PERHAPS_DORMANT_AGAIN, BOUND("capset")) {
  need_capabilities(1 << CAP_KILL);
  audit_after_each_thread_does([] { keep_only_capabilities(0); },
                               auditor(check_has_no_capabilities));
}

CASE(every_thread_installs_a_filter, PERHAPS_DORMANT_AGAIN, BOUND("prctl seccomp")) {
  audit_after_each_thread_does([] { refusing({SYS_execve}).install(); },
                               auditor(check_has_a_filter));
}

CASE(one_thread_installs_a_filter_for_all, BOUND("prctl")) {
  const HelperProcess audit = auditor(check_has_a_filter);
  start_idler();
  join(start([&] {
    refusing({SYS_execve}).install(kAllThreads);
    audit.run(getpid());
  }));
}
