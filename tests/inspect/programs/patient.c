// A threaded program to be looked at. Its first argument says what it does. These print "ready"
// once they are, and then go on until they are killed:
//   alone        starts no thread
//   stuck        has a lock cycle, and a thread in each other kind of wait
//   crowd N      has N threads that wait on a condition variable
//   spin         has two threads that compute
//   spin-wait    has two threads that wait in a loop
//   orphans      has a thread that outlives the main one
//   contend      has a thread that computes under a mutex, one that waits for it, and one that
//                sleeps; the first prints its tid instead of "ready"
//   generated    has a thread that computes in a function which generated code has called
//   forked       is dormant, in the child of a process with fibers; prints its pid instead
//   confined     is dormant again, after a change of rights with only main left
//   confined-parent    has fibers, in the child of such a process; prints its pid instead
// These end, with "ok" if all is well:
//   sensitive    until the file "stop" appears, checks that no call is cut short or signal lost
//   transfer     until then, checks long transfers that the kernel makes, as to a terminal
//   relay        until then, checks what pairs of threads pass through pipes and under a mutex
//   churn        until then, starts and joins threads; fails if it gets a SIGURG
//   contend-until-stop    is like contend until then, and ends with status 3
//   switch N     two threads yield N times each, and block in the kernel now and then
//   crash        the same, and then a thread faults
//   fork         the same in a child too, and in its parent again
//   close        the same before and after it takes over every descriptor
//   nap          sleeps for a second, after starting a thread
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <pty.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char* const kAwkwardName = "a\"b\\\n\033[1m";

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t abandoned = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_locked;
static atomic_long arrived;
static atomic_bool stopping;
static long rounds = 100;

// A thread inherits its creator's name, and so has it from the start.
static pthread_t start(const char* name, void* (*body)(void*)) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 64 << 10);
  pthread_t thread;
  prctl(PR_SET_NAME, name);
  errno = pthread_create(&thread, &attributes, body, nullptr);
  if (errno != 0) err(2, "pthread_create");
  prctl(PR_SET_NAME, "main");
  return thread;
}

static void say(const char* word) { dprintf(STDOUT_FILENO, "%s\n", word); }

static void await_arrivals(long count) {
  while (arrived < count) usleep(1000);
}

static void* lock_both(pthread_mutex_t* mine, pthread_mutex_t* theirs) {
  pthread_mutex_lock(mine);
  pthread_barrier_wait(&both_locked);
  pthread_mutex_lock(theirs);
  return nullptr;
}

static void* go_left(void*) { return lock_both(&first, &second); }
static void* go_right(void*) { return lock_both(&second, &first); }
static void* take_abandoned(void*) { return (void*)(long)pthread_mutex_lock(&abandoned); }
static void* doze(void*) { return (void*)(long)sleep(1000); }

static void* read_pipe(void*) {
  int ends[2];
  return pipe(ends) == 0 ? (void*)read(ends[0], ends, 1) : nullptr;
}

static void* lock_file(void*) {
  flock(open(".", O_RDONLY), LOCK_EX);
  return (void*)(long)flock(open(".", O_RDONLY), LOCK_EX);
}

static void* wait_for_good(void*) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&mutex);
  ++arrived;
  while (!stopping) pthread_cond_wait(&never, &mutex);
  return nullptr;
}

// A register changes all the time, so this is never taken for a spin-wait.
static void* compute(void*) {
  register long turns = 0;
  for (++arrived; !stopping;) ++turns;
  return (void*)turns;
}

static void* spin_wait(void*) {
  for (++arrived; !stopping;) __builtin_ia32_pause();
  return nullptr;
}

static void get_stuck(void) {
  pthread_barrier_init(&both_locked, nullptr, 2);
  pthread_join(start("gone", take_abandoned), nullptr);
  const pthread_t left = start("left", go_left);
  start("right", go_right);
  start("heir", take_abandoned);
  start("reader", read_pipe);
  start("locker", lock_file);
  start(kAwkwardName, doze);
  say("ready");
  pthread_join(left, nullptr);
}

static void* hold_and_compute(void*) {
  pthread_mutex_lock(&first);
  dprintf(STDOUT_FILENO, "%d\n", gettid());
  return compute(nullptr);
}

static void* wait_for_holder(void*) { return (void*)(long)pthread_mutex_lock(&first); }

static void contend(void) {
  start("holder", hold_and_compute);
  await_arrivals(1);
  start("waiter", wait_for_holder);
  start(kAwkwardName, doze);
  start("]]><b>&;\xff\xef\xbf\xbf", doze);
}

static void await_stop(void) {
  while (access("stop", F_OK) != 0) usleep(10000);
  stopping = true;
}

// With no frame pointer, nothing leads from that code to its caller.
static void* call_from_generated_code(void*) {
  static const char kCode[] = "\x31\xed\x55\xff\xd7";  // xor %ebp,%ebp; push %rbp; call *%rdi
  void* page =
      mmap(nullptr, sizeof kCode, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) err(2, "mmap");
  memcpy(page, kCode, sizeof kCode);
  if (mprotect(page, sizeof kCode, PROT_READ | PROT_EXEC) != 0) err(2, "mprotect");
  ((void (*)(void* (*)(void*)))page)(compute);
  return nullptr;
}

enum { kPairs = 8, kWordsInBlock = 1 << 15 };  // a block does not fit in a pipe
static int pipes[kPairs][2];
static long blocks_in_flight;  // under `first`

static void count_blocks(long change) {
  pthread_mutex_lock(&first);
  const long before = blocks_in_flight;
  sched_yield();
  blocks_in_flight = before + change;
  pthread_mutex_unlock(&first);
}

static void* send_blocks(void*) {
  static atomic_int senders;
  static long blocks[kPairs][kWordsInBlock];
  const int pair = senders++;
  for (long next = 0; !stopping || next == 0; count_blocks(1)) {
    for (int i = 0; i < kWordsInBlock; ++i) blocks[pair][i] = next++;
    if (write(pipes[pair][1], blocks[pair], sizeof blocks[pair]) != sizeof blocks[pair])
      errx(2, "a write was cut short");
  }
  close(pipes[pair][1]);
  return nullptr;
}

static void* check_blocks(void*) {
  static atomic_int checkers;
  FILE* input = fdopen(pipes[checkers++][0], "r");
  long next = 0;
  for (long word = 0; fread(&word, sizeof word, 1, input) == 1;) {
    if (word != next++) errx(2, "a word was lost");
    if (next % kWordsInBlock == 0) count_blocks(-1);
    if (next == kWordsInBlock) ++arrived;
  }
  if (ferror(input)) err(2, "fread");
  return nullptr;
}

static void relay(void) {
  pthread_t threads[2 * kPairs];
  for (int i = 0; i < kPairs; ++i) {
    if (pipe(pipes[i]) != 0) err(2, "pipe");
  }
  for (int i = 0; i < 2 * kPairs; ++i)
    threads[i] = start("relay", i % 2 ? send_blocks : check_blocks);
  await_arrivals(kPairs);
  say("ready");
  await_stop();
  for (int i = 0; i < 2 * kPairs; ++i) pthread_join(threads[i], nullptr);
  if (blocks_in_flight != 0) errx(2, "the mutex let two threads in");
}

static void* do_nothing(void*) { return nullptr; }

static void complain(int) { _exit(4); }

static void churn(void) {
  signal(SIGURG, complain);
  start("dozer", doze);
  say("ready");
  while (access("stop", F_OK) != 0) {
    pthread_t threads[8];
    for (int i = 0; i < 8; ++i) threads[i] = start("brief", do_nothing);
    for (int i = 0; i < 8; ++i) pthread_join(threads[i], nullptr);
  }
}

static atomic_long signals_received;
static int semaphores;

// semtimedop is one of the calls that any stop makes fail with EINTR.
static void* time_out_in_kernel(void* microseconds) {
  struct sembuf take = {.sem_op = -1};
  const struct timespec limit = {0, microseconds ? (long)microseconds * 1000 : 100000000};
  while (!stopping) {
    if (semtimedop(semaphores, &take, 1, &limit) == 0 || errno != EAGAIN) warn("semtimedop");
  }
  return nullptr;
}

static void* time_out_often(void*) { return time_out_in_kernel((void*)1); }

static void count_signal(int) { ++signals_received; }

static void* send_signals(void*) {
  sigset_t signals;
  sigemptyset(&signals);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  for (long sent = 0; !stopping; stopping = access("stop", F_OK) == 0) {
    sent += kill(getpid(), SIGRTMIN) == 0;
    while (signals_received < sent) usleep(100);
  }
  return nullptr;
}

static void be_sensitive(void) {
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  signal(SIGRTMIN, count_signal);
  semaphores = semget(IPC_PRIVATE, 1, 0600);
  const pthread_t threads[] = {start("slow", time_out_in_kernel), start("quick", time_out_often),
                               start("sender", send_signals)};
  say("ready");
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], nullptr);
  semctl(semaphores, 0, IPC_RMID);
}

static int terminal[2];

// It computes between calls, so that it is often seen outside one just before it starts one.
static void transfer_until_stop(int fd, bool writes) {
  static const char kZeros[1 << 14];
  static char room[1 << 20];
  for (unsigned round = 0; !stopping; ++round) {
    for (volatile unsigned turns = round * 7919 % 50000; turns > 0;) turns = turns - 1;
    if (writes ? write(fd, kZeros, sizeof kZeros) != sizeof kZeros
               : read(fd, room, sizeof room) != sizeof room) {
      errx(2, "a %s was cut short", writes ? "write" : "read");
    }
  }
}

static void* write_to_terminal(void*) {
  transfer_until_stop(terminal[1], true);
  return nullptr;
}

static void* read_zeros(void*) {
  transfer_until_stop(open("/dev/zero", O_RDONLY), false);
  return nullptr;
}

static void* drain_terminal(void*) {
  for (char text[4096]; read(terminal[0], text, sizeof text) > 0;) continue;
  return nullptr;
}

static void transfer(void) {
  if (openpty(&terminal[0], &terminal[1], nullptr, nullptr, nullptr) != 0) err(2, "openpty");
  start("drain", drain_terminal);
  const pthread_t threads[] = {start("writer", write_to_terminal), start("reader", read_zeros)};
  say("ready");
  await_stop();
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], nullptr);
}

static void* take_turns(void*) {
  for (long i = 0; i < rounds; ++i) sched_yield();
  usleep(1000);
  const struct timespec brief = {0, 1000000};
  clock_nanosleep(CLOCK_BOOTTIME, 0, &brief, nullptr);  // the kernel's to wait for, so a hand-off
  if (system("sleep 0.01") != 0) errx(2, "system");
  return nullptr;
}

static void switch_about(const char* name) {
  const pthread_t one = start(name, take_turns);
  pthread_join(start(kAwkwardName, take_turns), nullptr);
  pthread_join(one, nullptr);
}

static void* fault(void* null) { return *(void* volatile*)null; }

static void switch_in_child_too(void) {
  switch_about("parent");
  if (fork() == 0) {
    switch_about("child");
    exit(0);
  }
  wait(nullptr);
  switch_about("parent");
}

static void take_over_descriptors(void) {
  switch_about("before");
  closefrom(3);
  const int own = open("own", O_WRONLY | O_CREAT, 0600);
  for (int fd = 1000; fd < 1040; ++fd) dup2(own, fd);
  switch_about("after");
}

static void confine(void) {
  pthread_join(start("brief", do_nothing), nullptr);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static void stay(const char* mode, long count) {
  if (strcmp(mode, "crowd") == 0) {
    for (long i = 0; i < count; ++i) start("one of many", wait_for_good);
    await_arrivals(count);
  } else if (strcmp(mode, "spin") == 0 || strcmp(mode, "spin-wait") == 0) {
    for (int i = 0; i < 2; ++i) start("spinner", strcmp(mode, "spin") == 0 ? compute : spin_wait);
    await_arrivals(2);
  } else if (strcmp(mode, "orphans") == 0) {
    start("orphan", wait_for_good);
    say("ready");
    pthread_exit(nullptr);
  } else if (strcmp(mode, "contend") == 0) {
    contend();
    pause();
  } else if (strcmp(mode, "generated") == 0) {
    start("compiled", call_from_generated_code);
    await_arrivals(1);
  } else if (strcmp(mode, "confined") == 0) {
    confine();
  } else if (strcmp(mode, "confined-parent") == 0) {
    confine();
    if (fork() == 0) {
      prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
      start("dozer", doze);
      dprintf(STDOUT_FILENO, "%d\n", getpid());
    }
    pause();
  } else if (strcmp(mode, "forked") == 0) {
    start("dozer", doze);
    if (fork() == 0) dprintf(STDOUT_FILENO, "%d\n", getpid());
    pause();
  }
  say("ready");
  pause();
}

int main(int argc, char** argv) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // for machines with Yama
  const char* mode = argv[1];
  if (argc > 2) rounds = atol(argv[2]);
  if (strcmp(mode, "stuck") == 0) {
    get_stuck();
  } else if (strcmp(mode, "sensitive") == 0) {
    be_sensitive();
  } else if (strcmp(mode, "transfer") == 0) {
    transfer();
  } else if (strcmp(mode, "relay") == 0) {
    relay();
  } else if (strcmp(mode, "churn") == 0) {
    churn();
  } else if (strcmp(mode, "contend-until-stop") == 0) {
    contend();
    await_stop();
    return 3;
  } else if (strcmp(mode, "switch") == 0) {
    switch_about("worker");
  } else if (strcmp(mode, "crash") == 0) {
    switch_about("worker");
    pthread_join(start("culprit", fault), nullptr);
  } else if (strcmp(mode, "fork") == 0) {
    switch_in_child_too();
  } else if (strcmp(mode, "close") == 0) {
    take_over_descriptors();
  } else if (strcmp(mode, "nap") == 0) {
    start("dozer", doze);
    sleep(1);
  } else {
    stay(mode, rounds);
  }
  say("ok");
}
