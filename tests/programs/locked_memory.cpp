// An unprivileged program with small stacks can lock all of its memory within the usual limit. The
// whole address space counts, so this program keeps clear of large buffers.
#include <sys/resource.h>

#include "tests/programs/support/other_threads.h"
#include "tests/programs/support/privileges.h"
#include "tests/programs/support/processes.h"

namespace {

constexpr int kThreads = 8;

void accept_the_usual_limit() {
  const rlimit usual{8 << 20, 8 << 20};
  if (setrlimit(RLIMIT_MEMLOCK, &usual) != 0) skip("needs 8 MiB of locked memory");
  become_unprivileged();
}

void lock_memory() { CHECK_EQUAL(mlockall(MCL_CURRENT | MCL_FUTURE), 0); }

// They never call malloc, which would reserve an arena for each.
void run_small_threads(size_t stack_size = 64 << 10) {
  static pthread_barrier_t all_started;
  pthread_barrier_init(&all_started, nullptr, kThreads);
  const auto meet = [](void*) -> void* {
    pthread_barrier_wait(&all_started);
    return nullptr;
  };
  pthread_t threads[kThreads];
  for (pthread_t& thread : threads) thread = start_with_stack(meet, stack_size);
  for (const pthread_t thread : threads) join(thread);
}

}  // namespace

CASE(before_the_first_thread) {
  accept_the_usual_limit();
  lock_memory();
  run_small_threads();
}

CASE(after_the_first_thread) {
  accept_the_usual_limit();
  run_small_threads();
  lock_memory();
  run_small_threads();
}

CASE(refusal_leaves_earlier_locks) {
  accept_the_usual_limit();
  run_small_threads();
  CHECK_EQUAL(mlock(map_pages(4096), 4096), 0);
  map_pages(16 << 20);
  CHECK_FAILS(mlockall(MCL_CURRENT), ENOMEM);
  CHECK_EQUAL(number_after(text_of("/proc/self/status"), "VmLck:", 10), 4);
}

CASE(daemon_with_a_buffer) {
  accept_the_usual_limit();
  lock_memory();
  map_pages(1 << 20);
  run_small_threads(128 << 10);
}
