// Names, ids and times, as the calls and the files under /proc/self/task give them.
#include <dirent.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/signals.h"

namespace {

// A thread that has done `first`, and waits to be ended.
struct Bystander {
  template <class First>
  explicit Bystander(const First& first)
      : thread(start([=, this] {
          first();
          tid = gettid();
          take(channel.in);
        })) {
    WAIT_UNTIL(tid != 0);
  }
  void end() const {
    put(channel.out);
    join(thread);
  }

  Channel channel = make_pipe();
  std::atomic<pid_t> tid{};
  pthread_t thread;
};

void name_self() { CHECK_EQUAL(prctl(PR_SET_NAME, "by (stander)"), 0); }

void check_name(pthread_t thread, const char* expected) {
  char name[16];
  CHECK_EQUAL(pthread_getname_np(thread, name, sizeof name), 0);
  CHECK_THAT(strcmp(name, expected) == 0, name);
}

void burn_cpu() {
  while (now_ms(CLOCK_THREAD_CPUTIME_ID) < 60) continue;
}

// Counts the entries of the task folder, or only those for `tid`.
int listed(DIR* tasks, pid_t tid = 0) {
  int count = 0;
  rewinddir(tasks);
  while (const dirent* entry = readdir(tasks)) {
    if (entry->d_name[0] != '.' && (tid == 0 || atoi(entry->d_name) == tid)) ++count;
  }
  return count;
}

// Fields are numbered as in proc(5), from the third on.
const char* stat_field(pid_t tid, int number) {
  const char* field = strrchr(text_of("/proc/self/task/%d/stat", tid), ')');
  CHECK(field != nullptr);
  for (int i = 2; i < number; ++i) field = strchr(field, ' ') + 1;
  return field;
}

}  // namespace

THREAD_CASE(names_are_inherited_truncated_and_set_from_outside) {
  CHECK_EQUAL(prctl(PR_SET_NAME, "a name that is far too long"), 0);
  const Bystander other([] { check_name(pthread_self(), "a name that is "); });
  CHECK_EQUAL(pthread_setname_np(other.thread, "renamed"), 0);
  check_name(other.thread, "renamed");
  check_name(pthread_self(), "a name that is ");
  CHECK(strcmp(text_of("/proc/self/task/%d/comm", other.tid.load()), "renamed\n") == 0);
  CHECK(strcmp(text_of("/proc/self/comm"), "proc_files\n") == 0);
  CHECK_EQUAL(status_of(in_child(
                  [] { CHECK(strcmp(text_of("/proc/self/comm"), "a name that is \n") == 0); })),
              0);
}

CASE(main_threads_name_is_the_processs) {
  for (int round = 0; round < 5; ++round) Threads(4, [](int) { settle(); }).join();
  name_self();
  check_name(pthread_self(), "by (stander)");
  const auto look_from_outside = [] {
    CHECK(strcmp(text_of("/proc/%d/comm", getppid()), "by (stander)\n") == 0);
  };
  CHECK_EQUAL(status_of(in_child(look_from_outside)), 0);
}

CASE(task_folder_lists_exactly_the_live_threads) {
  std::atomic<pid_t> tids[200]{};
  const Channel channel = make_pipe();
  const Threads threads(200, [&](int index) {
    tids[index] = gettid();
    take(channel.in);
  });
  for (const auto& tid : tids) WAIT_UNTIL(tid != 0);
  DIR* tasks = opendir("/proc/self/task");
  CHECK_EQUAL(listed(tasks), 201);
  for (const pid_t tid : {getpid(), tids[0].load(), tids[199].load()})
    CHECK_EQUAL(listed(tasks, tid), 1);
  CHECK_EQUAL(write(channel.out, plenty, 200), 200);
  threads.join();
  WAIT_UNTIL(listed(tasks) == 1);
}

THREAD_CASE(stat_and_status_describe_the_thread) {
  const Bystander other([] {
    name_self();
    block({SIGUSR1});
    raise(SIGUSR1);
    burn_cpu();
  });
  const pid_t tid = other.tid;
  CHECK_EQUAL(atoi(text_of("/proc/self/task/%d/stat", tid)), tid);
  CHECK(strstr(text_of("/proc/%d/task/%d/stat", getpid(), tid), " (by (stander)) ") != nullptr);
  WAIT_UNTIL(*stat_field(tid, 3) == 'S');
  CHECK_EQUAL(*stat_field(gettid(), 3), 'R');
  CHECK_EQUAL(atoi(stat_field(tid, 4)), getppid());
  const long user_ticks = atoi(stat_field(tid, 14));
  CHECK(user_ticks + atoi(stat_field(tid, 15)) >= 4);
  const char* status = text_of("/proc/self/task/%d/status", tid);
  CHECK(strstr(status, "Name:\tby (stander)\n") == status &&
        strstr(status, "State:\tS") != nullptr);
  CHECK_EQUAL(number_after(status, "\nPid:", 10), tid);
  CHECK_EQUAL(number_after(status, "Tgid:", 10), getpid());
  CHECK_EQUAL(number_after(status, "SigBlk:", 16), 1 << (SIGUSR1 - 1));
  CHECK_EQUAL(number_after(status, "SigPnd:", 16), 1 << (SIGUSR1 - 1));
}

THREAD_CASE(thread_self_names_the_caller) {
  name_self();
  char expected[64];
  char link[64] = "";
  const int size = snprintf(expected, sizeof expected, "%d/task/%d", getpid(), gettid());
  CHECK_EQUAL(readlink("/proc/thread-self", link, sizeof link), size);
  CHECK(strcmp(link, expected) == 0);
  CHECK_EQUAL(atoi(text_of("/proc/thread-self/stat")), gettid());
  CHECK(strcmp(text_of("/proc/thread-self/comm"), "by (stander)\n") == 0);
  CHECK(strstr(text_of("/proc/self/task/%d/maps", gettid()), "proc_files") != nullptr);
}

THREAD_CASE(ids_are_known_until_the_thread_ends) {
  const Bystander other(&name_self);
  char path[64];
  struct stat about{};
  snprintf(path, sizeof path, "/proc/self/task/%d", other.tid.load());
  CHECK(stat(path, &about) == 0 && S_ISDIR(about.st_mode));
  char name[16] = "";
  CHECK_EQUAL(read(openat(open(path, O_DIRECTORY), "comm", O_RDONLY), name, sizeof name), 13);
  cpu_set_t cpus;
  CHECK_EQUAL(sched_getaffinity(other.tid, sizeof cpus, &cpus), 0);
  CHECK_EQUAL(sched_getscheduler(other.tid), sched_getscheduler(0));
  CHECK_EQUAL(getpriority(PRIO_PROCESS, other.tid), getpriority(PRIO_PROCESS, 0));
  CHECK_EQUAL(kill(other.tid, 0), 0);
  other.end();
  WAIT_UNTIL(access(path, F_OK) != 0);
  WAIT_UNTIL(tgkill(getpid(), other.tid, 0) != 0);
  CHECK_EQUAL(errno, ESRCH);
  CHECK_FAILS(sched_getaffinity(other.tid, sizeof cpus, &cpus), ESRCH);
}

THREAD_CASE(resource_usage_is_per_thread) {
  const auto used_ms = [](int who) {
    rusage usage{};
    CHECK_EQUAL(getrusage(who, &usage), 0);
    timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
    return usage.ru_utime.tv_sec * 1000 + usage.ru_utime.tv_usec / 1000;
  };
  join(start([&] {
    burn_cpu();
    sched_yield();
    CHECK(used_ms(RUSAGE_THREAD) >= 45);
  }));
  CHECK(used_ms(RUSAGE_THREAD) < 45 && used_ms(RUSAGE_SELF) >= 45);
}

CASE(main_threads_clock_goes_on_from_before_the_first_thread) {
  burn_cpu();
  join(start([main_thread = pthread_self()] {
    clockid_t clock = 0;
    timespec resolution{};
    CHECK_EQUAL(pthread_getcpuclockid(main_thread, &clock), 0);
    CHECK(clock_getres(clock, &resolution) == 0 && now_ms(clock) >= 60);
  }));
  CHECK(now_ms(CLOCK_THREAD_CPUTIME_ID) >= 60);
}

CASE(current_cpu_is_one_that_is_allowed) {
  Threads(4, [](int) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int i = 0; i < 50; ++i) {
      usleep(10);
      const int cpu = sched_getcpu();
      CHECK(cpu >= 0 && CPU_ISSET(cpu, &cpus));
    }
  }).join();
}
