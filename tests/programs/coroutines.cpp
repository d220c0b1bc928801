// makecontext coroutines block, spin and take signals on their own stacks, and move between
// threads.
#include <ucontext.h>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/processes.h"
#include "tests/programs/support/raw_call.h"
#include "tests/programs/support/signals.h"

namespace {

thread_local ucontext_t scheduler;
thread_local ucontext_t coroutine;
thread_local int steps;

void prepare(ucontext_t& context, void (*body)(), ucontext_t* next = &scheduler) {
  constexpr size_t kSize = 64 << 10;
  getcontext(&context);
  context.uc_stack = {map_pages(kSize), 0, kSize};
  context.uc_link = next;
  makecontext(&context, body, 0);
}

using Switch = void(void (*body)(), char* stack, size_t size);

void switch_through_libc(void (*body)(), char* stack, size_t size) {
  getcontext(&coroutine);
  coroutine.uc_stack = {stack, 0, size};
  coroutine.uc_link = &scheduler;
  makecontext(&coroutine, body, 0);
  swapcontext(&scheduler, &coroutine);
}

// A system call uses none of its caller's stack. So a coroutine may have a small one in a local
// array of its thread, with live data just below.
void check_calls_stay_inside(Switch* run_on) {
  static Channel channel;
  channel = make_unix_pair();
  constexpr int kRounds = 100;  // the first calls are cold, and the later ones hot
  constexpr char kFill = 0x5a;
  struct {
    char data[16384];
    alignas(16) char stack[640];
  } area;
  memset(area.data, kFill, sizeof area.data);
  const pthread_t echo = start([] {
    for (int round = 0; round < kRounds; ++round) put(channel.out, take(channel.out));
  });
  const auto make_calls = [] {
    for (int round = 0; round < kRounds; ++round) {
      CHECK(usleep(20) == 0 && raw_nap() == 0 && sched_yield() == 0);
      CHECK_EQUAL(syscall(SYS_getppid), getppid());
      put(channel.in);
      CHECK_EQUAL(take(channel.in), 'x');
    }
  };
  run_on(make_calls, area.stack, sizeof area.stack);
  join(echo);
  for (const volatile char& byte : area.data) CHECK_EQUAL(byte, kFill);
}

}  // namespace

// As coroutine libraries switch, unseen by libc.
extern "C" Switch switch_by_hand;
asm(R"(
  .pushsection .text
  switch_by_hand:
    push %rbp
    mov %rsp, %rbp
    lea (%rsi, %rdx), %rsp
    call *%rdi
    leave
    ret
  .popsection
)");

CASE(coroutines_block_and_keep_their_own_mask) {
  Threads(6, [](int) {
    prepare(coroutine, [] {
      block({SIGUSR1});
      for (; steps < 30; ++steps) {
        usleep(100);
        CHECK(is_blocked(SIGUSR1));
        swapcontext(&coroutine, &scheduler);
      }
    });
    for (int i = 0; i <= 30; ++i) {
      swapcontext(&scheduler, &coroutine);
      CHECK(steps == i && !is_blocked(SIGUSR1));
    }
  }).join();
}

CASE(spinning_coroutines_starve_nobody) {
  static std::atomic<int> started;
  Threads(10, [](int) {
    prepare(coroutine, [] {
      for (++started; started < 10;) continue;
      ++steps;
    });
    swapcontext(&scheduler, &coroutine);
    CHECK_EQUAL(steps, 1);
  }).join();
}

CASE(coroutine_moves_between_threads) {
  static ucontext_t traveller;
  static ucontext_t host;
  static pid_t seen;
  prepare(traveller, [] {
    for (;; swapcontext(&traveller, &host)) {
      usleep(100);
      seen = gettid();
    }
  });
  for (int i = 0; i < 10; ++i) {
    join(start([] {
      swapcontext(&host, &traveller);
      CHECK_EQUAL(seen, gettid());
    }));
  }
}

THREAD_CASE(handler_switches_coroutines_and_returns_later) {
  handle(SIGUSR1, [](int, siginfo_t*, void*) { swapcontext(&coroutine, &scheduler); });
  handle(SIGUSR2, note);
  prepare(coroutine, [] {
    for (; steps < 10; ++steps) raise(SIGUSR1);
  });
  for (int i = 0; i <= 10; ++i) {
    swapcontext(&scheduler, &coroutine);
    usleep(100);
    raise(SIGUSR2);
    CHECK(steps == i && handled == i + 1 && !is_blocked(SIGUSR1));
  }
}

CASE(stack_lies_inside_that_of_main) { check_calls_stay_inside(switch_through_libc); }
THREAD_CASE(stack_lies_inside_that_of_a_thread) { check_calls_stay_inside(switch_through_libc); }

CASE(hand_switched_stack_lies_inside_that_of_main) { check_calls_stay_inside(switch_by_hand); }
THREAD_CASE(hand_switched_stack_lies_inside_that_of_a_thread) {
  check_calls_stay_inside(switch_by_hand);
}
