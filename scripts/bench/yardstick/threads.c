// Plain pthread workloads. The same binary runs on kernel threads and under the preload.
// Usage: threads WORKLOAD THREADS OPS. Checks its own result, then prints "NAME VALUE ops/s".
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long threads, ops;
static atomic_long done;

static void check(int ok, const char* what) {
  if (ok) return;
  fprintf(stderr, "failed: %s\n", what);
  exit(1);
}

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}

static pthread_t* start_all(void* (*body)(void*)) {
  pthread_t* ids = calloc(threads, sizeof *ids);
  for (long i = 0; i < threads; i++) {
    int error = pthread_create(&ids[i], nullptr, body, (void*)i);
    if (error) fprintf(stderr, "thread %ld: %s\n", i, strerror(error));
    check(!error, "pthread_create");
  }
  return ids;
}

static void join_all(pthread_t* ids) {
  for (long i = 0; i < threads; i++) check(!pthread_join(ids[i], nullptr), "pthread_join");
  free(ids);
}

static void run_all(void* (*body)(void*)) { join_all(start_all(body)); }

// spawn: create and join, in batches of THREADS.
static void* spawned(void* arg) {
  done++;
  return arg;
}

static void spawn(void) {
  for (long i = 0; i < ops / threads; i++) run_all(spawned);
}

// cond, sem, futex, pipe: one token goes round a ring of THREADS.
static struct seat {
  _Alignas(64) pthread_mutex_t lock;
  pthread_cond_t turn;
  sem_t sem;
  atomic_int token;
  int pipe[2];
}* ring;

static void cond_take(struct seat* s) {
  pthread_mutex_lock(&s->lock);
  while (!s->token) pthread_cond_wait(&s->turn, &s->lock);
  atomic_store_explicit(&s->token, 0, memory_order_relaxed);
  pthread_mutex_unlock(&s->lock);
}

static void cond_give(struct seat* s) {
  pthread_mutex_lock(&s->lock);
  atomic_store_explicit(&s->token, 1, memory_order_relaxed);
  pthread_cond_signal(&s->turn);
  pthread_mutex_unlock(&s->lock);
}

static void sem_take(struct seat* s) { check(!sem_wait(&s->sem), "sem_wait"); }
static void sem_give(struct seat* s) { check(!sem_post(&s->sem), "sem_post"); }

static void futex_take(struct seat* s) {
  while (!atomic_exchange(&s->token, 0))
    syscall(SYS_futex, &s->token, FUTEX_WAIT_PRIVATE, 0, nullptr);
}

static void futex_give(struct seat* s) {
  s->token = 1;
  syscall(SYS_futex, &s->token, FUTEX_WAKE_PRIVATE, 1);
}

static void pipe_take(struct seat* s) {
  char byte;
  check(read(s->pipe[0], &byte, 1) == 1, "read");
}

static void pipe_give(struct seat* s) { check(write(s->pipe[1], "x", 1) == 1, "write"); }

static void (*take)(struct seat*);
static void (*give)(struct seat*);

static void* pass_token(void* arg) {
  long me = (long)arg;
  long passes = 0;
  struct seat* next = &ring[(me + 1) % threads];
  for (; passes < ops / threads; passes++) {
    take(&ring[me]);
    give(next);
  }
  done += passes;
  return nullptr;
}

static void run_ring(void (*take_with)(struct seat*), void (*give_with)(struct seat*)) {
  take = take_with, give = give_with;
  ring = memset(aligned_alloc(64, threads * sizeof *ring), 0, threads * sizeof *ring);
  for (long i = 0; i < threads; i++) {
    pthread_mutex_init(&ring[i].lock, nullptr);
    pthread_cond_init(&ring[i].turn, nullptr);
    sem_init(&ring[i].sem, 0, 0);
    check(take != pipe_take || !pipe(ring[i].pipe), "pipe");
  }
  give(&ring[0]);
  run_all(pass_token);
}

static void cond_ring(void) { run_ring(cond_take, cond_give); }
static void sem_ring(void) { run_ring(sem_take, sem_give); }
static void futex_ring(void) { run_ring(futex_take, futex_give); }
static void pipe_ring(void) { run_ring(pipe_take, pipe_give); }

// yield: every thread gives up its turn, again and again.
static void* yielder(void* arg) {
  for (long i = 0; i < ops / threads; i++) sched_yield();
  done += ops / threads;
  return arg;
}

static void yield(void) { run_all(yielder); }

// mutex: every thread counts under one lock.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long counted;

static void* counter(void* arg) {
  for (long i = 0; i < ops / threads; i++) {
    pthread_mutex_lock(&lock);
    counted++;
    pthread_mutex_unlock(&lock);
  }
  return arg;
}

static void mutex(void) {
  run_all(counter);
  done = counted;
}

// queue: half of the threads fill a bounded queue and half of them drain it.
enum { CAPACITY = 16 };
static pthread_cond_t not_full = PTHREAD_COND_INITIALIZER, not_empty = PTHREAD_COND_INITIALIZER;
static long queued;

static void* queue_user(void* arg) {
  int producer = (long)arg % 2;
  for (long i = 0; i < ops / threads; i++) {
    pthread_mutex_lock(&lock);
    while (queued == (producer ? CAPACITY : 0))
      pthread_cond_wait(producer ? &not_full : &not_empty, &lock);
    queued += producer ? 1 : -1;
    counted++;
    pthread_cond_signal(producer ? &not_empty : &not_full);
    pthread_mutex_unlock(&lock);
  }
  return nullptr;
}

static void queue(void) {
  check(threads % 2 == 0, "queue needs an even THREADS");
  run_all(queue_user);
  done = counted;
}

// barrier: all threads meet, round after round.
static pthread_barrier_t meeting;

static void* attendee(void* arg) {
  for (long i = 0; i < ops / threads; i++) pthread_barrier_wait(&meeting);
  done += ops / threads;
  return arg;
}

static void barrier(void) {
  pthread_barrier_init(&meeting, nullptr, threads);
  run_all(attendee);
}

// compute: no blocking at all, so fibers can only lose.
static void crunch(long steps) {
  unsigned long x = steps + 1;
  while (steps--) x ^= x << 13, x ^= x >> 7, x ^= x << 17;
  check(x != 0, "xorshift never reaches zero");
}

static void* cruncher(void* arg) {
  crunch(ops / threads);
  done += ops / threads;
  return arg;
}

static void compute(void) { run_all(cruncher); }

// phases: short bursts of work between barriers, so an idle core is lost speed.
static void* phase_worker(void* arg) {
  for (long i = 0; i < ops / threads; i++) {
    crunch(50000);
    pthread_barrier_wait(&meeting);
  }
  done += ops / threads;
  return arg;
}

static void phases(void) {
  pthread_barrier_init(&meeting, nullptr, threads);
  run_all(phase_worker);
}

// disk: synced writes really block in the kernel, so they overlap only if the P is handed off.
static void* syncer(void* arg) {
  static const char page[4096] = "data";
  FILE* file = tmpfile();
  check(file != nullptr, "tmpfile");
  for (long i = 0; i < ops / threads; i++)
    check(pwrite(fileno(file), page, sizeof page, 0) == sizeof page && !fdatasync(fileno(file)),
          "pwrite");
  fclose(file);
  done += ops / threads;
  return arg;
}

static void disk(void) { run_all(syncer); }

// wakeup: one thread naps 1 ms, OPS times, while the others hog every core. Prints its lateness.
static atomic_int napping = 1;

static int by_value(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void* napper_or_hog(void* arg) {
  if (arg) {
    while (napping) {
    }
    return nullptr;
  }
  double* late = calloc(ops, sizeof *late);
  for (long i = 0; i < ops; i++) {
    double due = now() + 1e-3;
    check(!usleep(1000), "usleep");
    late[i] = now() - due;
  }
  napping = 0;
  qsort(late, ops, sizeof *late, by_value);
  printf("late-p50-us %.0f\nlate-p99-us %.0f\n", late[ops / 2] * 1e6, late[ops * 99 / 100] * 1e6);
  free(late);
  done = ops / threads * threads;
  return nullptr;
}

static void wakeup(void) { run_all(napper_or_hog); }

// idle: THREADS parked at once; also prints the process's memory for each of them.
static sem_t arrived, released;

static void* sleeper(void* arg) {
  sem_post(&arrived);
  check(!sem_wait(&released), "sem_wait");
  done++;
  return arg;
}

static long status_kib(const char* key) {
  char line[256];
  long value = 0;
  // By this path the file is the kernel's own, and counts kernel threads.
  FILE* status = fopen("/proc/self/root/proc/self/status", "r");
  while (fgets(line, sizeof line, status))
    if (!strncmp(line, key, strlen(key))) value = atol(line + strlen(key));
  fclose(status);
  return value;
}

static void idle(void) {
  sem_init(&arrived, 0, 0), sem_init(&released, 0, 0);
  ops = threads;
  pthread_t* ids = start_all(sleeper);
  for (long i = 0; i < threads; i++) check(!sem_wait(&arrived), "sem_wait");
  printf("kernel-threads %ld\n", status_kib("Threads:"));
  printf("KiB-each %.1f\n", (double)(status_kib("VmRSS:") + status_kib("VmPTE:")) / threads);
  for (long i = 0; i < threads; i++) sem_post(&released);
  join_all(ids);
}

static const struct {
  const char* name;
  void (*run)(void);
} workloads[] = {
    {"spawn", spawn},    {"cond", cond_ring},  {"sem", sem_ring},    {"futex", futex_ring},
    {"pipe", pipe_ring}, {"yield", yield},     {"mutex", mutex},     {"queue", queue},
    {"idle", idle},      {"barrier", barrier}, {"compute", compute}, {"phases", phases},
    {"disk", disk},      {"wakeup", wakeup},
};

int main(int argc, char** argv) {
  check(argc == 4, "usage: threads WORKLOAD THREADS OPS");
  threads = atol(argv[2]), ops = atol(argv[3]);
  check(threads > 0, "THREADS must be positive");
  for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++) {
    if (strcmp(argv[1], workloads[i].name) != 0) continue;
    double start = now();
    workloads[i].run();
    double seconds = now() - start;
    check(done == ops / threads * threads, "operation count");
    printf("%s %.0f ops/s\n", argv[1], done / seconds);
    return 0;
  }
  check(0, "unknown workload");
}
