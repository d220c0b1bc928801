// The loader and the other libraries of a process work as they do without threads.
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>

#include "tests/programs/support/locks.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

void preload_last(const char* plugin) {
  char program[PATH_MAX] = "";
  CHECK(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
  const char* earlier = getenv("LD_PRELOAD");
  char* list = nullptr;
  CHECK(asprintf(&list, "%s %s/plugins/%s", earlier ? earlier : "", dirname(program), plugin) > 0);
  setenv("LD_PRELOAD", list, 1);
}

// Makes two timers through the library, and sets the second.
void check_sets_the_right_timer(void* library) {
  const auto make = reinterpret_cast<int (*)(sigevent*, timer_t*)>(dlsym(library, "make_timer"));
  const auto set =
      reinterpret_cast<int (*)(timer_t, const itimerspec*)>(dlsym(library, "set_timer"));
  const sigset_t expiry = block({SIGUSR1});
  timer_t timers[2]{};
  for (int i = 0; i < 2; ++i) {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGUSR1;
    event.sigev_value.sival_int = i;
    CHECK_EQUAL(make(&event, &timers[i]), 0);
  }
  const itimerspec once{{}, {0, 1'000'000}};
  CHECK_EQUAL(set(timers[1], &once), 0);
  siginfo_t info{};
  CHECK_EQUAL(sigwaitinfo(&expiry, &info), SIGUSR1);
  CHECK_EQUAL(info.si_value.sival_int, 1);
}

}  // namespace

CASE(dlerror_survives_first_thread) {
  CHECK(dlopen("libnot-there.so", RTLD_NOW) == nullptr);
  use_a_thread();
  const char* message = dlerror();
  CHECK(message != nullptr && strstr(message, "libnot-there.so") != nullptr);
}

// The child inherits the lock of the loader's list, and nobody will release it.
CASE(child_starts_a_thread_after_a_fork_during_a_walk_of_objects, IN_CHILDREN_TOO) {
  static std::atomic<bool> is_walking;
  start([] {
    dl_iterate_phdr(
        [](dl_phdr_info*, size_t, void*) {
          is_walking = true;
          return pause();
        },
        nullptr);
  });
  WAIT_UNTIL(is_walking);
  CHECK_EQUAL(status_of(in_child(use_a_thread)), 0);
}

// A wait that passes the library by lasts a day.
ROLE(waits_in_fake_time) {
  CHECK_THAT(after_ms(CLOCK_REALTIME, 0).tv_sec > syscall(SYS_time, nullptr) + 3600,
             "the clock is not ahead");
  start_idler();
  Monitor monitor = kPlainMonitor;
  lock(monitor.mutex);
  check_lasts_briefly([&] {
    const timespec deadline = after_ms(CLOCK_REALTIME, kBriefMs + 1);
    CHECK_EQUAL(pthread_cond_timedwait(&monitor.cond, &monitor.mutex, &deadline), ETIMEDOUT);
  });
  use_a_thread();
  puts("ok");
}

CASE(later_preload_fakes_time) {
  preload_last("fake_time.so");
  exec_role("waits_in_fake_time");
}

CASE(unversioned_timer_symbols) {
  void* library = dlopen("unversioned_timers.so", RTLD_NOW);
  CHECK_THAT(library != nullptr, dlerror());
  check_sets_the_right_timer(library);
  join(start([=] { check_sets_the_right_timer(library); }));
}
