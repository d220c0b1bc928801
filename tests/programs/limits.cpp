// Threads use up none of the kernel's limits, and work where a program has set its own to zero.
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/processes.h"

namespace {

constexpr size_t kKiB = 1024;

// A child runs `body` after `prepare` with a hard limit, which is for good. Then this process does
// with a soft one, and lifts it to report.
void check_with_none_of(int resource, void (*prepare)(), void (*body)()) {
  rlimit usual{};
  CHECK_EQUAL(getrlimit(resource, &usual), 0);
  const auto run = [=](const rlimit& limit) {
    prepare();
    CHECK_EQUAL(setrlimit(resource, &limit), 0);
    body();
  };
  CHECK_EQUAL(status_of(in_child([&] { run({0, 0}); })), 0);
  run({0, usual.rlim_max});
  CHECK_EQUAL(setrlimit(resource, &usual), 0);
}

void sleep_while_every_cpu_is_busy() {
  cpu_set_t cpus;
  CHECK_EQUAL(sched_getaffinity(0, sizeof cpus, &cpus), 0);
  std::atomic<bool> slept{};
  const Threads spinners(CPU_COUNT(&cpus), [&](int) { spin_until(slept); });
  CHECK_EQUAL(nanosleep(&kBrief, nullptr), 0);
  slept = true;
  spinners.join();
}

void sleep_until_that_uses_no_cpu() {
  for (double used = kBriefMs; used > kBriefMs / 10.0;) {
    const double before = now_ms(CLOCK_PROCESS_CPUTIME_ID);
    CHECK_EQUAL(nanosleep(&kBrief, nullptr), 0);
    used = now_ms(CLOCK_PROCESS_CPUTIME_ID) - before;
  }
}

void name_a_thread() {
  const pthread_t thread = start_idler();
  char name[16] = "";
  CHECK_EQUAL(pthread_setname_np(thread, "worker"), 0);
  CHECK_EQUAL(pthread_getname_np(thread, name, sizeof name), 0);
  CHECK(strcmp(name, "worker") == 0);
  pthread_cancel(thread);
  join(thread);
}

int set_that_was_waited_on() {
  const int epoll = epoll_create1(0);
  epoll_event event;
  CHECK_EQUAL(epoll_wait(epoll, &event, 1, 2), 0);
  return epoll;
}

int sets_that_nest_under(int outer) {
  int depth = 0;
  for (epoll_event event{EPOLLIN, {}}; depth < 20; ++depth) {
    const int inner = epoll_create1(0);
    if (epoll_ctl(outer, EPOLL_CTL_ADD, inner, &event) != 0) break;
    outer = inner;
  }
  return depth;
}

// Several threads take descriptors until there are none, while another waits for one that it has.
void check_can_open_all(const rlimit& limit) {
  closefrom(STDERR_FILENO + 1);
  CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &limit), 0);
  const Channel pipe = make_pipe();
  const pthread_t reader = start([&] { take(pipe.in); });
  std::atomic<rlim_t> opened{};
  Threads(3, [&](int) {
    while (eventfd(0, 0) >= 0) ++opened;
    CHECK_EQUAL(errno, EMFILE);
  }).join();
  CHECK_EQUAL(opened + pipe.out + 1, limit.rlim_cur);
  put(pipe.out);
  join(reader);
  closefrom(STDERR_FILENO + 1);
}

rlim_t hard_limit_of_at_least(rlim_t descriptors) {
  rlimit usual{};
  CHECK_EQUAL(getrlimit(RLIMIT_NOFILE, &usual), 0);
  if (usual.rlim_max < descriptors) skip("the hard limit on descriptors is too low");
  return usual.rlim_max;
}

long resident_kib() { return number_after(text_of("/proc/self/statm"), " ", 10) * 4; }

// Each generation uses threads, forks and leaves the child to go on.
void live_for_generations() {
  constexpr int kWarm = 5;
  constexpr int kLast = 45;
  constexpr int kThreads = 16;
  long when_warm = 0;
  for (int generation = 0;; ++generation) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, kThreads);
    Threads(kThreads, [&](int) { pthread_barrier_wait(&barrier); }).join();
    if (generation == kWarm) when_warm = resident_kib();
    if (generation == kLast) break;
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child > 0) _exit(0);
  }
  CHECK(resident_kib() - when_warm <= 2048);
}

void* use_900_kib_of_stack(void*) {
  volatile char frames[900 * kKiB];
  for (long at = sizeof frames - 1; at >= 0; at -= kKiB) frames[at] = 1;
  return nullptr;
}

}  // namespace

CASE(descriptor_limit_zero) {
  check_with_none_of(RLIMIT_NOFILE, use_a_thread, [] {
    sleep_while_every_cpu_is_busy();
    sleep_until_that_uses_no_cpu();
  });
}

CASE(every_descriptor_under_a_soft_limit) {
  check_can_open_all({1500, hard_limit_of_at_least(2000)});
}

CASE(every_descriptor_under_a_low_hard_limit, GIVEN_BACK("needs every descriptor")) {
  check_can_open_all({100, 100});
}

CASE(every_descriptor_under_a_high_hard_limit, GIVEN_BACK("needs every descriptor")) {
  hard_limit_of_at_least(1500);
  check_can_open_all({1500, 1500});
}

// The limit counts all processes of a user, so this takes one that nobody else has.
CASE(last_process_after_threads, DORMANT_AGAIN("refuses another process")) {
  need_root();
  CHECK_EQUAL(setuid(0x7000'0000 + getpid()), 0);
  use_a_thread();
  const rlimit two{2, 2};
  CHECK_EQUAL(setrlimit(RLIMIT_NPROC, &two), 0);
  settle();  // a joined thread counts for a moment longer
  CHECK_EQUAL(status_of(in_child([] {})), 0);
}

CASE(fsize_zero_thread_name) {
  check_with_none_of(RLIMIT_FSIZE, [] {}, name_a_thread);
}

// The kernel limits how many paths lead to a file through nested sets, but not through plain ones.
CASE(epoll_sets_share_one_file) {
  constexpr int kThreads = 700;
  const int shutdown = eventfd(0, 0);
  std::atomic<int> added{};
  const Threads servers(kThreads, [&](int) {
    const int epoll = watch(shutdown, EPOLLIN, set_that_was_waited_on());
    ++added;
    epoll_event event;
    CHECK_EQUAL(epoll_wait(epoll, &event, 1, -1), 1);
  });
  WAIT_UNTIL(added == kThreads);
  CHECK_EQUAL(eventfd_write(shutdown, 1), 0);
  servers.join();
}

CASE(nested_event_loops) {
  start_idler();
  const int under_a_fresh_set = sets_that_nest_under(epoll_create1(0));
  CHECK_EQUAL(sets_that_nest_under(set_that_was_waited_on()), under_a_fresh_set);
}

CASE(fork_generations, IN_CHILDREN_ONLY) {
  CHECK_EQUAL(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  in_child(live_for_generations);
  for (int status = 0; wait(&status) > 0;) CHECK_EQUAL(status, 0);
}

// The last thread gets the stack of the one before, most of whose guard is now its to use.
CASE(smaller_guard_among_thousands) {
  for (int i = 0; i < 4200; ++i) start_with_stack(stay_idle, 64 * kKiB);
  join(start_with_stack([](void*) -> void* { return nullptr; }, 512 * kKiB, 512 * kKiB));
  join(start_with_stack(use_900_kib_of_stack, 1020 * kKiB));
}
