// Rounding modes, exception flags and the x87 stack belong to the thread.
#include <fenv.h>
#include <xmmintrin.h>

#include "tests/programs/support/locks.h"
#include "tests/programs/support/signals.h"

namespace {

constexpr int kModes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};

// Runs `body(index, switch_away)` on four threads; `switch_away()` lets the others run, in a
// different way each time.
template <class Body>
void among_other_threads(const Body& body) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 4);
  Turns turns;
  Threads(4, [&](int index) {
    for (int round = 0; round < 100; ++round) {
      body(index, [&] {
        if (round % 4 == 0) sched_yield();
        if (round % 4 == 1) usleep(10);
        if (round % 4 == 2) pthread_barrier_wait(&barrier);
        if (round % 4 == 3) turns.take(index, 4);
      });
    }
  }).join();
}

template <class Real>
void check_flags_are_private() {
  among_other_threads([](int index, const auto& switch_away) {
    feclearexcept(FE_ALL_EXCEPT);
    volatile Real number = 0;
    if (index < 2) number = static_cast<Real>(index) / number;
    switch_away();
    constexpr int kRaised[] = {FE_INVALID, FE_DIVBYZERO, 0, 0};
    CHECK_EQUAL(fetestexcept(FE_ALL_EXCEPT), kRaised[index]);
  });
}

}  // namespace

CASE(modes_are_private) {
  among_other_threads([](int index, const auto& switch_away) {
    fesetround(kModes[index]);
    _MM_SET_FLUSH_ZERO_MODE(index % 2 == 0 ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
    const unsigned sse_control = _mm_getcsr();
    switch_away();
    CHECK_EQUAL(fegetround(), kModes[index]);
    CHECK_EQUAL(_mm_getcsr(), sse_control);
  });
  CHECK_EQUAL(fegetround(), FE_TONEAREST);
}

CASE(sse_exception_flags_are_private) { check_flags_are_private<double>(); }
CASE(x87_exception_flags_are_private) { check_flags_are_private<long double>(); }

CASE(one_threads_flag_does_not_spring_anothers_trap) {
  among_other_threads([](int index, const auto& switch_away) {
    volatile long double number = index;
    if (index == 0) number = 1 / number;
    if (index != 0) feenableexcept(FE_DIVBYZERO);
    switch_away();
    CHECK(number + 1 > 1);
  });
}

THREAD_CASE(new_thread_inherits_the_environment) {
  fesetround(FE_UPWARD);
  feraiseexcept(FE_DIVBYZERO);
  join(start([] {
    CHECK(fegetround() == FE_UPWARD && _MM_GET_ROUNDING_MODE() == _MM_ROUND_UP);
    CHECK(fetestexcept(FE_DIVBYZERO));
  }));
}

THREAD_CASE(handler_has_a_fresh_environment) {
  handle(SIGUSR1, [](int, siginfo_t*, void*) {
    CHECK(fegetround() == FE_TONEAREST && _MM_GET_ROUNDING_MODE() == _MM_ROUND_NEAREST);
    fesetround(FE_DOWNWARD);
  });
  fesetround(FE_UPWARD);
  for (int i = 0; i < 100; ++i) raise(SIGUSR1);
  CHECK(fegetround() == FE_UPWARD && _MM_GET_ROUNDING_MODE() == _MM_ROUND_UP);
}

CASE(x87_stack_survives_system_calls) {
  Threads(4, [](int index) {
    for (int round = 0; round < 100; ++round) {
      long double top = index + 0.25L;
      long double below = round;
      long number = SYS_sched_yield;
      asm volatile("syscall" : "+a"(number), "+t"(top), "+u"(below) : : "rcx", "r11");
      CHECK(top == index + 0.25L && below == round);
    }
  }).join();
}

CASE(x87_stack_survives_losing_the_cpu) {
  std::atomic<int> started{};
  Threads(10, [&](int index) {
    long double sum = 0;
    long rounds = 0;
    for (++started; started < 10; ++rounds) {
      sum += index;
      asm volatile("" : "+t"(sum));
    }
    CHECK(sum == static_cast<long double>(rounds) * index);
  }).join();
}
