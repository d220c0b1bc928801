// Creating, joining and detaching threads, and the stacks that they get.
#include <future>
#include <latch>
#include <stdexcept>
#include <thread>

#include "tests/programs/support/descriptors.h"
#include "tests/programs/support/signals.h"

namespace {

thread_local int initialised = 7;
thread_local char zeroed[1000];

pthread_t start_with(const pthread_attr_t& attributes, void* (*run)(void*)) {
  pthread_t thread = 0;
  CHECK_EQUAL(pthread_create(&thread, &attributes, run, nullptr), 0);
  return thread;
}

pthread_attr_t default_attributes() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  return attributes;
}

void* use_four_mebibytes(void*) {
  auto* filler = static_cast<volatile char*>(alloca(4 << 20));
  for (int i = (4 << 20) - 1; i >= 0; i -= 4096) filler[i] = 1;
  usleep(1000);
  return nullptr;
}

void* count_leaves(void* depth) {
  if (depth == nullptr) return reinterpret_cast<void*>(1);
  const pthread_t left = start(count_leaves, reinterpret_cast<long>(depth) - 1);
  const pthread_t right = start(count_leaves, reinterpret_cast<long>(depth) - 1);
  return static_cast<char*>(join(left)) + reinterpret_cast<long>(join(right));
}

}  // namespace

CASE(threads_start_and_join_threads) { CHECK_EQUAL(join(start(count_leaves, 8)), 256); }

THREAD_CASE(joins_can_be_tried_and_timed) {
  const Channel channel = make_pipe();
  const pthread_t thread = start([&] { take(channel.in); });
  CHECK_EQUAL(pthread_join(pthread_self(), nullptr), EDEADLK);
  CHECK_EQUAL(pthread_tryjoin_np(thread, nullptr), EBUSY);
  check_lasts_briefly([&] {
    const timespec deadline = after_ms(CLOCK_REALTIME, kBriefMs);
    CHECK_EQUAL(pthread_timedjoin_np(thread, nullptr, &deadline), ETIMEDOUT);
  });
  put_soon(channel.out);
  const timespec deadline = after_ms(CLOCK_MONOTONIC, kForeverMs);
  CHECK_EQUAL(pthread_clockjoin_np(thread, nullptr, CLOCK_MONOTONIC, &deadline), 0);
}

CASE(detached_threads_get_fresh_storage) {
  static std::atomic<int> finished;
  const auto run = [](void*) -> void* {
    CHECK(initialised++ == 7 && zeroed[999]++ == 0);
    ++finished;
    return nullptr;
  };
  pthread_attr_t detached = default_attributes();
  pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
  for (int wave = 1; wave <= 10; ++wave) {
    for (int i = 0; i < 50; ++i) {
      start_with(detached, run);
      CHECK_EQUAL(pthread_detach(start(run, 0)), 0);
    }
    WAIT_UNTIL(finished == 100 * wave);
  }
}

CASE(stacks_are_usable_to_their_full_size) {
  pthread_attr_t attributes = default_attributes();
  pthread_attr_setstacksize(&attributes, 5 << 20);
  join(start_with(attributes, use_four_mebibytes));
  pthread_setattr_default_np(&attributes);
  run_threads(4, use_four_mebibytes);
  use_four_mebibytes(nullptr);  // the main thread's stack grows on demand
}

CASE(attributes_are_reported_back) {
  pthread_attr_t attributes = default_attributes();
  pthread_attr_setstacksize(&attributes, 1 << 20);
  pthread_attr_setguardsize(&attributes, 16384);
  const sigset_t mask = set_of({SIGUSR2});
  pthread_attr_setsigmask_np(&attributes, &mask);
  block({SIGUSR1});
  join(start_with(attributes, [](void*) -> void* {
    pthread_attr_t own;
    size_t stack = 0;
    size_t guard = 0;
    CHECK_EQUAL(pthread_getattr_np(pthread_self(), &own), 0);
    pthread_attr_getstacksize(&own, &stack);
    pthread_attr_getguardsize(&own, &guard);
    CHECK(stack == 1 << 20 && guard == 16384);
    CHECK(is_blocked(SIGUSR2) && !is_blocked(SIGUSR1));
    return nullptr;
  }));
}

THREAD_CASE(impossible_stack_is_refused) {
  pthread_attr_t attributes = default_attributes();
  pthread_attr_setstacksize(&attributes, 1UL << 60);
  pthread_t thread = 0;
  CHECK_EQUAL(pthread_create(&thread, &attributes, count_leaves, nullptr), EAGAIN);
  CHECK_EQUAL(join(start(count_leaves, 1)), 2);
}

CASE(standard_library_threads_cooperate) {
  std::latch both_ready(2);
  std::atomic<int> answer{};
  const std::jthread asker([&] {
    both_ready.arrive_and_wait();
    answer.wait(0);
    CHECK_EQUAL(answer, 42);
  });
  std::future<void> result = std::async(std::launch::async, [&] {
    both_ready.arrive_and_wait();
    answer = 42;
    answer.notify_all();
    throw std::range_error("thrown");
  });
  try {
    result.get();
    FAIL("the exception was lost");
  } catch (const std::range_error& error) {
    CHECK(strcmp(error.what(), "thrown") == 0);
  }
}
