// CPU affinity is per thread, and sched_getcpu (which glibc reads from the thread's rseq area)
// names the CPU a pinned thread is really on. Needs two usable CPUs to be telling.

#include "tests/programs/support/program.h"

enum { THREADS = 8 };
static int cpus[CPU_SETSIZE], cpu_count;
static pthread_barrier_t ready;

static void* worker(void* arg) {
  int cpu = cpus[(long)arg % cpu_count];
  cpu_set_t wanted, seen;
  CPU_ZERO(&wanted);
  CPU_SET(cpu, &wanted);
  CHECK_THAT(!pthread_setaffinity_np(pthread_self(), sizeof wanted, &wanted), "could not pin");
  pthread_barrier_wait(&ready);
  for (int i = 0; i < 30; i++) {
    usleep(200);
    CHECK_THAT(!sched_getaffinity(0, sizeof seen, &seen) && CPU_EQUAL(&seen, &wanted),
               "a thread's affinity changed");
    unsigned actual;
    CHECK_THAT(!syscall(SYS_getcpu, &actual, nullptr, nullptr) && (int)actual == cpu,
               "a pinned thread ran on another CPU");
    CHECK_THAT(sched_getcpu() == cpu, "sched_getcpu is stale");
  }
  return nullptr;
}

CASE(pinned_threads_stay_on_their_cpu, BOUND("sched_setaffinity")) {
  cpu_set_t before, after;
  CHECK_THAT(sched_getaffinity(0, sizeof before, &before) == 0, "sched_getaffinity failed");
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET(cpu, &before)) cpus[cpu_count++] = cpu;
  pthread_barrier_init(&ready, nullptr, THREADS);
  run_threads(THREADS, worker);
  sched_getaffinity(0, sizeof after, &after);
  CHECK_THAT(CPU_EQUAL(&before, &after), "the main thread's affinity changed");
}
