// Diverts whole functions: shapes from sites.S, and the ones of libc that weft needs.
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <thread>

#include "core/base/range.h"
#include "interpose/patch/patch.h"
#include "tests/patcher/fake_machine.h"

namespace weft::test {
namespace {

long negate(long argument) { return -argument; }

uintptr_t divert(uintptr_t entry, long (*replacement)(long)) {
  return reinterpret_cast<uintptr_t>(
      patch::divert(reinterpret_cast<void*>(entry), reinterpret_cast<void*>(replacement)));
}

// Counts the calls of a function that has one argument, and passes them on.
template <auto Function>
struct Spy {
  static inline uintptr_t original;
  static inline int calls;

  static bool install() {
    original = divert(reinterpret_cast<uintptr_t>(Function), [](long argument) {
      ++calls;
      return call(original, argument);
    });
    return original != 0;
  }
};

// Whether `wake` ends another thread's wait. It also runs once with no thread waiting.
bool wakes_a_waiter(int (*wake)(pthread_cond_t*)) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
  int result = wake(&cond);
  pthread_mutex_lock(&mutex);
  std::thread waker([&] {
    pthread_mutex_lock(&mutex);
    result |= wake(&cond);
    pthread_mutex_unlock(&mutex);
  });
  pthread_cond_wait(&cond, &mutex);
  pthread_mutex_unlock(&mutex);
  waker.join();
  return result == 0;
}

bool cancels_a_sleeper() {
  const auto sleep_for_ever = [](void*) -> void* {
    for (;;) pause();
  };
  pthread_t thread;
  void* result = nullptr;
  return pthread_create(&thread, nullptr, sleep_for_ever, nullptr) == 0 &&
         pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 &&
         result == PTHREAD_CANCELED;
}

}  // namespace

TestSuite(patch_divert, .init = prepare_patcher, .timeout = 60);

Test(patch_divert, calls_reach_the_replacement_and_the_original_still_runs) {
  for (const char* name : {"short_branch_first", "near_branch_first", "relative_first"}) {
    const uintptr_t original = divert(label(name), negate);
    cr_assert(original != 0, "%s", name);
    cr_expect(call(label(name), 7) == -7, "%s", name);
    cr_expect(call(original, 7) == 8 && call(original, 0) == 0, "%s", name);
    cr_expect(divert(label(name), negate) == original, "%s", name);
    cr_expect(patch::program_address(original) == original, "%s", name);
  }
  cr_expect(peek<uint32_t>(label("relative_first")) == 0xfa1e0ff3, "endbr64 stays");
}

Test(patch_divert, a_function_that_cannot_be_diverted_is_unchanged) {
  for (const char* name : {"loops_into_prologue", "loops_to_entry", "too_short", "simple_patch"}) {
    const auto before = peek<uint64_t>(label(name));
    cr_expect(divert(label(name), negate) == 0, "%s", name);
    cr_expect(peek<uint64_t>(label(name)) == before, "%s", name);
  }
}

Test(patch_divert, libc_signals_broadcasts_and_cancels_through_a_replacement) {
  using Signal = Spy<pthread_cond_signal>;
  using Broadcast = Spy<pthread_cond_broadcast>;
  using Cancel = Spy<pthread_cancel>;
  cr_expect(holds_in_child([] {
    return Signal::install() && wakes_a_waiter(pthread_cond_signal) && Signal::calls == 2;
  }));
  cr_expect(holds_in_child([] {
    return Broadcast::install() && wakes_a_waiter(pthread_cond_broadcast) && Broadcast::calls == 2;
  }));
  cr_expect(holds_in_child(
      [] { return Cancel::install() && cancels_a_sleeper() && Cancel::calls == 1; }));
}

}  // namespace weft::test
