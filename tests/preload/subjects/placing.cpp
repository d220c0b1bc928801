// Roles whose threads are better off in one place or the other. tests/preload/placement.cpp reads
// from the stats where they ran.
#include <dirent.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/random.h>
#include <sys/time.h>

#include <mutex>
#include <vector>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/processes.h"

namespace {

constexpr int kTurns = 100'000;

int cpu_count() {
  cpu_set_t cpus;
  CHECK_EQUAL(sched_getaffinity(0, sizeof cpus, &cpus), 0);
  return CPU_COUNT(&cpus);
}

// About a nanosecond for each step.
void work(long steps) {
  static thread_local uint64_t value;
  for (long step = 0; step < steps; ++step) {
    value = value * 0x5851f42d4c957f2d + 1;
    asm volatile("" : "+r"(value));
  }
}

// Runs `body` beside two busy processes for each CPU.
void beside_rivals(void (*body)()) {
  std::vector<pid_t> rivals(2L * cpu_count());
  for (pid_t& rival : rivals) {
    rival = in_child([] {
      alarm(60);
      for (;;) work(1000);
    });
  }
  body();
  for (const pid_t rival : rivals) kill(rival, SIGKILL);
  for (const pid_t rival : rivals) CHECK_EQUAL(waitpid(rival, nullptr, 0), rival);
}

// For a second, each of so many pairs takes turns of some 100 us.
void work_in_pairs(int pairs) {
  std::vector<sem_t> turns(2L * pairs);
  for (size_t index = 0; index < turns.size(); ++index) sem_init(&turns[index], 0, index % 2);
  const double until = now_ms(CLOCK_MONOTONIC) + 1000;
  Threads(2 * pairs, [&](int index) {
    for (bool goes_on = true; goes_on; sem_post(&turns[index ^ 1])) {
      sem_wait(&turns[index]);
      work(100'000);
      goes_on = now_ms(CLOCK_MONOTONIC) < until;
    }
    sem_post(&turns[index ^ 1]);
  }).join();
}

// Until the process has used `ms` of CPU time for each thread.
void compute_on(int count, double ms) {
  std::atomic<bool> finished{};
  const Threads threads(count, [&](int) {
    while (!finished) work(1000);
  });
  while (now_ms(CLOCK_PROCESS_CPUTIME_ID) < count * ms) usleep(20'000);
  finished = true;
  threads.join();
}

// Only the kernel can wait on this clock.
void sleep_in_the_kernel(int times) {
  const timespec nap{0, 200'000};
  for (int round = 0; round < times; ++round) clock_nanosleep(CLOCK_BOOTTIME, 0, &nap, nullptr);
}

void take_turns_after(void (*before)(), void (*at_the_end)() = [] {}) {
  sem_t turns[2];
  sem_init(&turns[0], 0, 1);
  sem_init(&turns[1], 0, 0);
  Threads(2, [&](int side) {
    before();
    for (int turn = 0; turn < kTurns / 2; ++turn) {
      CHECK(sem_wait(&turns[side]) == 0 && sem_post(&turns[1 - side]) == 0);
    }
    at_the_end();
  }).join();
}

// What `taskset --all-tasks --pid` does.
void give_to_every_thread_of(pid_t pid, const cpu_set_t& cpus) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/task", pid);
  DIR* tasks = opendir(path);
  while (const dirent* task = readdir(tasks)) {
    const auto tid = static_cast<pid_t>(strtol(task->d_name, nullptr, 10));
    if (tid > 0) sched_setaffinity(tid, sizeof cpus, &cpus);
  }
  closedir(tasks);
}

}  // namespace

ROLE(compute) { compute_on(4 * cpu_count(), 40); }

ROLE(compute_in_a_crowd) { compute_on(100 + 8 * cpu_count(), 15); }

ROLE(sleep_in_the_kernel) {
  join(start([] { sleep_in_the_kernel(200); }));
}

ROLE(tick) {
  join(start([] {
    for (int round = 0; round < 200; ++round) usleep(200);
  }));
}

ROLE(serve_another_process) {
  constexpr int kRequests = 400;
  const Channel channel = make_unix_pair();
  const pid_t client = in_child([&] {
    for (int round = 0; round < kRequests; ++round) {
      usleep(1000);
      put(channel.out, static_cast<char>(round));
      CHECK_EQUAL(take(channel.out), static_cast<char>(round));
    }
  });
  join(start([&] {
    for (int round = 0; round < kRequests; ++round) put(channel.in, take(channel.in));
  }));
  CHECK_EQUAL(status_of(client), 0);
}

ROLE(take_turns) {
  take_turns_after([] {});
}

ROLE(sleep_in_the_kernel_and_then_take_turns) {
  take_turns_after([] { sleep_in_the_kernel(20); });
}

ROLE(sleep_in_the_kernel_and_then_wait_for_good) {
  const int count = cpu_count() + 12;
  std::atomic<int> waiting{};
  const Threads threads(count, [&](int) {
    sleep_in_the_kernel(20);
    ++waiting;
    pause();
  });
  while (waiting != count || kernel_threads() > cpu_count() + 4) usleep(20'000);
  _exit(0);
}

ROLE(keep_cpu_time_across_moves) {
  constexpr double kMs = 30;
  // One thread computes at a time, so the process's time is nearly all its own.
  take_turns_after(
      [] {
        static std::mutex one_at_a_time;
        const std::scoped_lock lock(one_at_a_time);
        sleep_in_the_kernel(20);
        const double until = now_ms(CLOCK_PROCESS_CPUTIME_ID) + kMs;
        while (now_ms(CLOCK_PROCESS_CPUTIME_ID) < until) continue;
      },
      [] { CHECK(now_ms(CLOCK_THREAD_CPUTIME_ID) >= kMs / 2); });
}

// Each thread computes until a sample has reached it.
ROLE(be_profiled) {
  static thread_local std::atomic<int> samples;
  signal(SIGPROF, [](int) { ++samples; });
  const itimerval often{{0, 1000}, {0, 1000}};
  CHECK_EQUAL(setitimer(ITIMER_PROF, &often, nullptr), 0);
  Threads(2 * cpu_count(), [](int) {
    sleep_in_the_kernel(20);
    for (samples = 0; samples < 5;) work(1000);
  }).join();
}

// Each change of ids interrupts every kernel thread.
ROLE(time_out_while_ids_change) {
  std::atomic<bool> finished{};
  const pthread_t waiter = start([&] {
    sleep_in_the_kernel(20);
    const int result = poll(nullptr, 0, 200);
    CHECK(result == 0 || errno == EINTR);
    finished = true;
  });
  for (; !finished; usleep(5000)) CHECK_EQUAL(seteuid(geteuid()), 0);
  join(waiter);
}

ROLE(few_beside_rivals) {
  beside_rivals([] { work_in_pairs(2); });
}

ROLE(many_beside_rivals) {
  beside_rivals([] { work_in_pairs(30 * cpu_count()); });
}

// Prints in how many of 200 rounds the woken thread ran before its waker went on.
ROLE(wake_and_compute) {
  constexpr int kRounds = 200;
  sem_t asked;
  sem_t answered;
  sem_init(&asked, 0, 0);
  sem_init(&answered, 0, 0);
  std::atomic<int> answers{};
  const pthread_t answerer = start([&] {
    for (int round = 0; round < kRounds; ++round, sem_post(&answered)) {
      sem_wait(&asked);
      ++answers;
    }
  });
  int early = 0;
  for (int round = 1; round <= kRounds; ++round, sem_wait(&answered)) {
    sem_post(&asked);
    early += answers == round ? 1 : 0;
    work(300'000);
  }
  join(answerer);
  printf("%d\n", early);
}

// Only vector registers change in this loop.
ROLE(compute_in_vectors) {
  static volatile double limit = 1e8;
  Threads(2 * cpu_count(), [](int) {
    double sum = 0;
    for (double value = 0, last = limit; value < last; value += 1) sum += value * value;  // NOLINT
    CHECK(sum > 0);
  }).join();
}

// The sleeper's timer queues it globally, where it must not wait behind the hog for ever.
ROLE(sleep_beside_a_yielder_and_a_hog) {
  std::atomic<bool> finished{};
  const Threads threads(2, [&](int index) {
    while (!finished) index == 0 ? work(1000) : (void)sched_yield();
  });
  for (int round = 0; round < 20; ++round) usleep(10'000);
  finished = true;
  threads.join();
}

// While a profiler runs, a thread that blocks its signal makes calls that any signal would cut
// short.
ROLE(block_the_profilers_signal) {
  static std::atomic<int> samples;
  signal(SIGPROF, [](int) { ++samples; });
  const itimerval often{{0, 1000}, {0, 1000}};
  CHECK_EQUAL(setitimer(ITIMER_PROF, &often, nullptr), 0);
  join(start([] {
    while (samples < 5) work(1000);
    sigset_t set{};
    sigaddset(&set, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    std::vector<char> buffer(4 << 20);
    for (int round = 0; round < 10; ++round) {
      CHECK_EQUAL(getrandom(buffer.data(), buffer.size(), 0), std::ssize(buffer));
    }
  }));
}

// The turns make stealing pointless. The last thread can then run only on another P.
ROLE(take_turns_and_then_need_two_ps) {
  for (int round = 0; round < 20; ++round) {
    take_turns_after([] {});
    std::atomic<bool> has_run{};
    const pthread_t last = start([&] { has_run = true; });
    while (!has_run) continue;
    join(last);
  }
}

ROLE(get_more_cpus) {
  cpu_set_t all;
  cpu_set_t one{};
  CHECK_EQUAL(sched_getaffinity(0, sizeof all, &all), 0);
  if (CPU_COUNT(&all) == 1) skip("needs two CPUs");
  CPU_SET(sched_getcpu(), &one);
  CHECK_EQUAL(sched_setaffinity(0, sizeof one, &one), 0);
  std::atomic<bool> finished{};
  const Threads threads(8, [&](int) {
    while (!finished) sched_yield();
  });
  CHECK_EQUAL(status_of(in_child([&] { give_to_every_thread_of(getppid(), all); })), 0);
  usleep(1'000'000);
  finished = true;
  threads.join();
}
