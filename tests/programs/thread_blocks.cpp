// FS need not point at a thread block of the thread's own. Run times with raw threads share their
// creator's block or bring one of another layout, and emulators move FS for a while.
#include <semaphore.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/futex.h"
#include "tests/programs/support/locks.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/segments.h"
#include "tests/programs/support/signals.h"

namespace {

constexpr int kRounds = 200;  // enough to make a site hot
constexpr size_t kStackSize = 256 << 10;

char* new_stack_top() { return map_pages(kStackSize) + kStackSize; }

// A thread that libc knows nothing of. Without a block, it shares its creator's.
class RawThread {
 public:
  RawThread(int (*body)(void*), void* argument, const void* block = nullptr, int flags = 0) {
    flags |= CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
             CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    CHECK(clone(body, new_stack_top(), flags, argument, &tid_, block, &tid_) > 0);
  }

  void join() {
    for (uint32_t tid; (tid = tid_) != 0;) futex(&tid_, FUTEX_WAIT, tid);
  }

 private:
  Word tid_{};
};

// Makes inline calls, some of which sleep. True if each is answered for the thread that made it.
NEEDS_NO_THREAD_BLOCK bool inline_calls_work(long other_tid) {
  const long tid = raw_call(SYS_gettid);
  bool works = tid != other_tid;
  for (int round = 0; round < kRounds && works; ++round) {
    works = raw_nap() == 0 && raw_call(SYS_sched_yield) == 0 && raw_call(SYS_close, -1) == -EBADF &&
            raw_call(SYS_gettid) == tid;
  }
  return works;
}

void make_sites_hot() {
  Threads(2, [](int) { CHECK(inline_calls_work(getpid())); }).join();
}

// Two sides that share a thread block, and so errno, pass a byte back and forth through libc.
struct Rally {
  void play(int side) const {
    const pid_t tid = gettid();
    CHECK_EQUAL(tid == first_tid, side == 0);
    change_mask(side == 0 ? SIG_UNBLOCK : SIG_BLOCK, {SIGUSR2});
    for (int round = 0; round < kRounds; ++round) {
      put(channels[side].out, static_cast<char>(round));
      CHECK_EQUAL(take(channels[1 - side].in), static_cast<char>(round));
      CHECK(usleep(10) == 0 && raw_nap() == 0);
      CHECK(gettid() == tid && syscall(SYS_gettid) == tid && raw_call(SYS_gettid) == tid);
      CHECK_EQUAL(is_blocked(SIGUSR2), side == 1);
    }
  }

  const Channel channels[2] = {make_pipe(), make_pipe()};
  const pid_t first_tid = gettid();
  std::atomic<bool> over{};
};

// The second side, which goes on making calls until it is told that the rally is over.
int play_second_side(void* argument) {
  const Rally& rally = *static_cast<Rally*>(argument);
  rally.play(1);
  while (!rally.over) CHECK(usleep(10) == 0 && raw_nap() == 0 && gettid() != rally.first_tid);
  return 0;
}

void use_locks_and_cancellation() {
  Turns turns;
  const Threads others(2, [&](int index) {
    for (int round = 0; round < kRounds; ++round) turns.take(index + 1, 3);
  });
  for (int round = 0; round < kRounds; ++round) turns.take(0, 3);
  others.join();
  for (const auto wake_up : {pthread_cond_signal, pthread_cond_broadcast}) {
    Monitor monitor = kPlainMonitor;
    const pthread_t waiter = start([&] { monitor.wait(); });
    WAIT_UNTIL(monitor.waiters() == 1);
    CHECK_EQUAL(wake_up(&monitor.cond), 0);
    join(waiter);
  }
  sem_t never;
  sem_init(&never, 0, 0);
  Monitor monitor = kPlainMonitor;
  for (const pthread_t waiter :
       {start([&] { sem_wait(&never); }), start([&] { monitor.wait(); }), start([] { pause(); })}) {
    settle();
    CHECK_EQUAL(pthread_cancel(waiter), 0);
    CHECK(join(waiter) == PTHREAD_CANCELED);
  }
}

void check_sharing_with_a_thread() {
  make_sites_hot();
  Rally rally;
  RawThread raw(play_second_side, &rally);
  rally.play(0);
  use_locks_and_cancellation();
  rally.over = true;
  raw.join();
  use_locks_and_cancellation();
}

void check_sharing_with_a_process() {
  make_sites_hot();
  Rally rally;
  const auto child_side = [](void* argument) {
    CHECK_EQUAL(gettid(), getpid());
    return play_second_side(argument);
  };
  const pid_t child = clone(child_side, new_stack_top(), CLONE_VM | SIGCHLD, &rally);
  CHECK(child > 0);
  rally.play(0);
  use_locks_and_cancellation();
  rally.over = true;
  CHECK_EQUAL(status_of(child), 0);
}

enum class Contents { zeros, garbage, pointers, nothing_below, nothing };

// Memory for FS to point at the middle of. Only the program may write to it.
class Block {
 public:
  explicit Block(Contents contents) {
    for (size_t index = 0; index < kWords; ++index) {
      if (contents == Contents::garbage) words_[index] = (index + 1) * 0x9e3779b97f4a7c15U;
      if (contents == Contents::pointers) words_[index] = reinterpret_cast<uintptr_t>(base());
    }
    memcpy(copy_, words_, kBytes);
    // Without access, and not unmapped, so that nothing else comes to lie there.
    if (contents == Contents::nothing_below)
      CHECK_EQUAL(mprotect(words_, kBytes / 2, PROT_NONE), 0);
    if (contents == Contents::nothing) CHECK_EQUAL(mprotect(words_, kBytes, PROT_NONE), 0);
  }

  [[nodiscard]] const void* base() const { return words_ + kWords / 2; }

  void check_untouched() const {
    CHECK_EQUAL(mprotect(words_, kBytes, PROT_READ), 0);
    CHECK(memcmp(words_, copy_, kBytes) == 0);
  }

 private:
  static constexpr size_t kBytes = 128 << 10;
  static constexpr size_t kWords = kBytes / sizeof(uintptr_t);

  uintptr_t* const words_ = reinterpret_cast<uintptr_t*>(map_pages(kBytes));
  char* const copy_ = map_pages(kBytes);
};

struct Job {
  const void* base;
  long creator = gettid();
  bool worked = false;
};

NEEDS_NO_THREAD_BLOCK int do_job(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  job.worked = fs_is(job.base) && inline_calls_work(job.creator) && fs_is(job.base);
  return 0;
}

void check_raw_thread_on(const void* base) {
  need_base_instructions();
  make_sites_hot();
  Job job{base};
  RawThread raw(do_job, &job, base, CLONE_SETTLS);
  CHECK(inline_calls_work(0));
  raw.join();
  CHECK(job.worked);
}

void check_raw_thread_with(Contents contents) {
  const Block block(contents);
  check_raw_thread_on(block.base());
  block.check_untouched();
}

constexpr int kMovers = 10;  // more than there are Ps in any run, so that some are preempted

NEEDS_NO_THREAD_BLOCK void count_signal(int) { ++handled; }

NEEDS_NO_THREAD_BLOCK bool works_while_moved(Way way, const void* base,
                                             std::atomic<int>& spinning) {
  const void* own = fs_base();
  const long pid = raw_call(SYS_getpid);
  const long tid = raw_call(SYS_gettid);
  bool works = set_fs(way, base) && inline_calls_work(pid) && fs_is(base);
  works = works && raw_call(SYS_tgkill, pid, tid, SIGUSR1) == 0 && fs_is(base);
  for (++spinning; spinning < kMovers;) works = works && fs_base() == base;
  works = works && fs_is(base) && raw_call(SYS_gettid) == tid;
  return set_fs(way, own) && works && fs_is(own);
}

void check_moving_fs(Way way, Contents contents) {
  need_base_instructions();
  make_sites_hot();
  signal(SIGUSR1, count_signal);
  static thread_local int own_index;
  std::atomic<int> spinning{};
  Turns turns;
  Threads(kMovers, [&](int index) {
    const Block block(contents);
    own_index = index;
    CHECK(works_while_moved(way, block.base(), spinning));
    turns.take(index, kMovers);
    CHECK_EQUAL(own_index, index);
    block.check_untouched();
  }).join();
  CHECK_EQUAL(handled, kMovers);
}

void run_child_in_same_memory() {
  const auto nothing = [](void*) { return 0; };
  CHECK_EQUAL(status_of(clone(nothing, new_stack_top(), CLONE_VM | SIGCHLD, nullptr)), 0);
}

// Enough that a forked child would not find the parent's fibers where its own will be.
void start_idle_threads() {
  for (int index = 0; index < 200; ++index) start([] { pause(); });
}

// `in_handler` runs on a thread that waits for a semaphore, and then on one that waits for a
// condition. It is given what will end the wait. A forked child exits when its wait has ended.
void interrupt_waits_with(void (*in_handler)(void (*end_wait)())) {
  static sem_t semaphore;
  static Monitor monitor = kPlainMonitor;
  static void (*end_wait)();
  static auto* const action = in_handler;
  sem_init(&semaphore, 0, 0);
  signal(SIGUSR1, [](int) {
    action(end_wait);
    ++handled;
  });
  const auto interrupt = [pid = getpid()](void (*wait)(), void (*end)()) {
    end_wait = end;
    handled = 0;
    const pthread_t waiter = start([=] {
      wait();
      if (getpid() != pid) _exit(0);
      CHECK(inline_calls_work(pid));
    });
    settle();
    CHECK_EQUAL(pthread_kill(waiter, SIGUSR1), 0);
    WAIT_UNTIL(handled == 1);
    end();
    join(waiter);
  };
  interrupt([] { CHECK_EQUAL(TEMP_FAILURE_RETRY(sem_wait(&semaphore)), 0); },
            [] { sem_post(&semaphore); });
  interrupt([] { monitor.wait(); },
            [] {
              WAIT_UNTIL(monitor.waiters() == 1);
              pthread_cond_signal(&monitor.cond);
            });
}

}  // namespace

CASE(raw_thread_shares_the_block_of_main) { check_sharing_with_a_thread(); }
THREAD_CASE(raw_thread_shares_the_block_of_its_creator) { check_sharing_with_a_thread(); }

CASE(child_process_shares_the_block_of_main) { check_sharing_with_a_process(); }
THREAD_CASE(child_process_shares_the_block_of_its_creator) { check_sharing_with_a_process(); }

// glibc gives the block of a thread that was joined to the next one.
CASE(raw_thread_outlives_its_creator_and_the_block_is_reused) {
  static std::atomic<long> successor;
  static std::atomic<int> verdict;
  const auto outlive = [](void*) NEEDS_NO_THREAD_BLOCK {
    while (successor == 0) raw_nap();
    verdict = inline_calls_work(successor) ? 1 : -1;
    return 0;
  };
  make_sites_hot();
  RawThread* raw = nullptr;
  const pthread_t creator = start([&] { raw = new RawThread(outlive, nullptr); });
  join(creator);
  join(start([&] {
    CHECK(pthread_self() == creator);
    successor = gettid();
    CHECK(inline_calls_work(0));
    use_locks_and_cancellation();
    raw->join();
  }));
  CHECK_EQUAL(verdict, 1);
  delete raw;
}

CASE(handler_shares_the_block_during_a_wait) {
  interrupt_waits_with([](void (*)()) { run_child_in_same_memory(); });
}

CASE(handler_forks_during_a_wait_and_the_child_starts_a_thread, IN_CHILDREN_TOO) {
  start_idle_threads();
  interrupt_waits_with([](void (*end_wait)()) {
    const pid_t child = fork();
    if (child > 0) CHECK_EQUAL(status_of(child), 0);
    if (child > 0) return;
    start([=] {
      settle();
      end_wait();
    });
  });
}

CASE(forked_child_starts_threads_after_the_block_was_shared, IN_CHILDREN_TOO) {
  start_idle_threads();
  run_child_in_same_memory();
  for (int round = 0; round < 10; ++round) CHECK_EQUAL(status_after([] { usleep(2000); }), 0);
}

THREAD_CASE(robust_mutex_is_unlocked_after_the_block_was_shared, BOUND("shared_lock")) {
  auto& mutex = make_shared<pthread_mutex_t>();
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  CHECK(pthread_mutex_init(&mutex, &attributes) == 0 && pthread_mutex_lock(&mutex) == 0);
  run_child_in_same_memory();
  CHECK_EQUAL(pthread_mutex_unlock(&mutex), 0);
}

CASE(child_process_on_a_block_with_nothing_below) {
  make_sites_hot();
  const Block block(Contents::nothing_below);
  const auto call = [](void*) NEEDS_NO_THREAD_BLOCK { return inline_calls_work(0) ? 0 : 1; };
  for (const int memory : {0, CLONE_VM | CLONE_VFORK, CLONE_VM}) {
    const int flags = memory | CLONE_SETTLS | SIGCHLD;
    CHECK_EQUAL(status_of(clone(call, new_stack_top(), flags, nullptr, nullptr, block.base())), 0);
  }
}

CASE(call_moves_fs_to_the_block_of_a_running_thread) {
  need_base_instructions();
  make_sites_hot();
  std::atomic<long> lender_tid{};
  std::atomic<bool> over{};
  const pthread_t lender = start([&] {
    lender_tid = gettid();
    while (!over) continue;
  });
  WAIT_UNTIL(lender_tid != 0);
  const void* own = fs_base();
  const bool worked =
      set_fs(Way::call, reinterpret_cast<void*>(lender)) && inline_calls_work(lender_tid);
  CHECK(set_fs(Way::call, own) && worked);
  over = true;
  join(lender);
}

THREAD_CASE(call_sets_fs_to_its_own_block_before_a_fork, IN_CHILDREN_TOO) {
  start_idle_threads();
  CHECK(set_fs(Way::call, reinterpret_cast<void*>(pthread_self())));
  CHECK_EQUAL(status_after([] { usleep(1000); }), 0);
}

ROLE(end_a_thread_by_unmapping_it) {
  const auto unmap_and_exit = [](void* stack) -> void* {
    asm volatile("syscall; mov %0, %%eax; xor %%edi, %%edi; syscall"
                 :
                 : "i"(SYS_exit), "a"(SYS_munmap), "D"(stack), "S"(kStackSize)
                 : "memory");
    __builtin_unreachable();
  };
  char* stack = map_pages(kStackSize);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, kStackSize);
  pthread_t thread = 0;
  CHECK_EQUAL(pthread_create(&thread, &attributes, unmap_and_exit, stack), 0);
  WAIT_UNTIL(msync(stack, kStackSize, MS_ASYNC) != 0);
  settle();
  // glibc still lists the block, so nothing that walks its threads may run.
  puts("ok");
  fflush(stdout);
  _exit(0);
}

// As musl and Bionic end a detached thread. They register no rseq area, which the kernel would
// write to at the next preemption.
CASE(thread_unmaps_its_block_and_exits) {
  setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0", 1);
  exec_role("end_a_thread_by_unmapping_it");
}

CASE(raw_thread_on_zeros) { check_raw_thread_with(Contents::zeros); }
CASE(raw_thread_on_garbage) { check_raw_thread_with(Contents::garbage); }
CASE(raw_thread_on_pointers) { check_raw_thread_with(Contents::pointers); }
CASE(raw_thread_with_nothing_below) { check_raw_thread_with(Contents::nothing_below); }
CASE(raw_thread_on_nothing) { check_raw_thread_with(Contents::nothing); }
CASE(raw_thread_on_null) { check_raw_thread_on(nullptr); }

// A quick way to give a raw thread variables that look right.
THREAD_CASE(raw_thread_on_a_copy_of_its_creators_block) {
  constexpr size_t kBelow = 4096;
  constexpr size_t kAbove = 1024;
  need_base_instructions();
  char* copy = map_pages(kBelow + kAbove);
  memcpy(copy, static_cast<const char*>(fs_base()) - kBelow, kBelow + kAbove);
  check_raw_thread_on(copy + kBelow);
}

CASE(instruction_moves_fs_to_zeros) { check_moving_fs(Way::instruction, Contents::zeros); }
CASE(instruction_moves_fs_to_garbage) { check_moving_fs(Way::instruction, Contents::garbage); }
CASE(instruction_moves_fs_to_pointers) { check_moving_fs(Way::instruction, Contents::pointers); }
CASE(instruction_moves_fs_above_nothing) {
  check_moving_fs(Way::instruction, Contents::nothing_below);
}
CASE(call_moves_fs_to_zeros) { check_moving_fs(Way::call, Contents::zeros); }
CASE(call_moves_fs_to_garbage) { check_moving_fs(Way::call, Contents::garbage); }
CASE(call_moves_fs_to_pointers) { check_moving_fs(Way::call, Contents::pointers); }
CASE(call_moves_fs_above_nothing) { check_moving_fs(Way::call, Contents::nothing_below); }
