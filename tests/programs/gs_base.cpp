// GS belongs to the program, and each thread has its own. WebAssembly sandboxes and Wine keep their
// memory there while they take locks and make system calls.
#include <sys/prctl.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/locks.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/segments.h"
#include "tests/programs/support/signals.h"

namespace {

constexpr int kThreads = 10;  // more than there are Ps in any run
constexpr long kRounds = 100;

// GS points at the middle. The rest stays zero, unless something else takes GS for its own.
struct Memory {
  long below[512];
  long count;
  long above[512];
};
Memory memories[kThreads];

const void* base_of(int index) { return &memories[index].count; }

void take_memory(Way way, int index) {
  need_base_instructions();
  CHECK(set_gs(way, base_of(index)));
}

void count_through_gs() { asm volatile("incq %%gs:0" : : : "memory"); }

void check_memory(int index, long count) {
  const Memory expected{{}, count, {}};
  CHECK(memcmp(&memories[index], &expected, sizeof expected) == 0);
}

void check_survives_switches(Way way) {
  Turns turns;
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, kThreads);
  Threads(kThreads, [&](int index) {
    take_memory(way, index);
    for (int round = 0; round < kRounds; ++round) {
      if (round % 5 == 0) sched_yield();
      if (round % 5 == 1) usleep(10);
      if (round % 5 == 2) raw_nap();
      if (round % 5 == 3) pthread_barrier_wait(&barrier);
      if (round % 5 == 4) turns.take(index, kThreads);
      CHECK(gs_is(base_of(index)));
      count_through_gs();
    }
    check_memory(index, kRounds);
  }).join();
  CHECK(gs_is(nullptr));
}

void check_survives_preemption(Way way) {
  std::atomic<int> started{};
  Threads(kThreads, [&](int index) {
    take_memory(way, index);
    long rounds = 0;
    for (++started; started < kThreads; ++rounds) count_through_gs();
    CHECK(gs_is(base_of(index)));
    check_memory(index, rounds);
  }).join();
  CHECK(gs_is(nullptr));
}

void check_is_inherited(Way way) {
  take_memory(way, 0);
  const auto inherit_and_replace = [=] {
    CHECK(gs_is(base_of(0)));
    take_memory(way, 1);
    usleep(100);
    join(start([] { CHECK(gs_is(base_of(1))); }));
  };
  join(start(inherit_and_replace));
  CHECK(gs_is(base_of(0)));
  CHECK_EQUAL(status_of(in_child(inherit_and_replace)), 0);
  CHECK(gs_is(base_of(0)));
  check_memory(0, 0);
}

// A return from a handler restores no base, so the handler's change lasts.
void check_is_shared_with_handlers(Way way) {
  static Way its_way;
  its_way = way;
  handle(SIGUSR1, [](int, siginfo_t*, void*) {
    CHECK(gs_is(base_of(handled)));
    take_memory(its_way, handled + 1);
    ++handled;
  });
  const auto wait_for_signal = [](int count, void (*pass_time)()) {
    const pthread_t sender = soon([self = pthread_self()] { pthread_kill(self, SIGUSR1); });
    while (handled < count) pass_time();
    CHECK(gs_is(base_of(count)));
    join(sender);
  };
  take_memory(way, 0);
  raise(SIGUSR1);
  CHECK(gs_is(base_of(1)));
  wait_for_signal(2, [] { usleep(50'000); });
  wait_for_signal(3, [] {});
}

}  // namespace

CASE(instruction_survives_switches) { check_survives_switches(Way::instruction); }
CASE(call_survives_switches) { check_survives_switches(Way::call); }

CASE(instruction_survives_preemption) { check_survives_preemption(Way::instruction); }
CASE(call_survives_preemption) { check_survives_preemption(Way::call); }

CASE(instruction_before_the_first_thread_is_inherited, IN_CHILDREN_TOO) {
  check_is_inherited(Way::instruction);
}
CASE(call_before_the_first_thread_is_inherited, IN_CHILDREN_TOO) { check_is_inherited(Way::call); }
THREAD_CASE(instruction_is_inherited, IN_CHILDREN_TOO) { check_is_inherited(Way::instruction); }
THREAD_CASE(call_is_inherited, IN_CHILDREN_TOO) { check_is_inherited(Way::call); }

THREAD_CASE(instruction_is_shared_with_handlers) {
  check_is_shared_with_handlers(Way::instruction);
}
THREAD_CASE(call_is_shared_with_handlers) { check_is_shared_with_handlers(Way::call); }

THREAD_CASE(starts_as_zero_and_survives_bad_calls) {
  need_base_instructions();
  CHECK(gs_is(nullptr));
  take_memory(Way::call, 0);
  CHECK_FAILS(syscall(SYS_arch_prctl, ARCH_SET_GS, 1UL << 63), EPERM);
  CHECK_FAILS(syscall(SYS_arch_prctl, ARCH_GET_GS, nullptr), EFAULT);
  CHECK(gs_is(base_of(0)));
}

CASE(ended_thread_leaves_its_base_to_nobody) {
  for (int round = 0; round < 20; ++round) {
    join(start([] {
      need_base_instructions();
      CHECK(gs_is(nullptr));
      take_memory(Way::instruction, 0);
    }));
  }
  CHECK(gs_is(nullptr));
}

THREAD_CASE(follows_a_thread_that_gets_kernel_state, BOUND("prctl")) {
  take_memory(Way::instruction, 0);
  CHECK_EQUAL(prctl(PR_SET_KEEPCAPS, 1), 0);
  usleep(100);
  CHECK(gs_is(base_of(0)));
}
