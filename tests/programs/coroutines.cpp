// makecontext coroutines block, spin and take signals on their own stacks, and move between
// threads.
#include <ucontext.h>

#include "tests/programs/support/processes.h"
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

}  // namespace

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
