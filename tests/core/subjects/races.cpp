// Kernel threads on core's shared structures, for ThreadSanitizer. It checks the memory orderings,
// which the explorer and the models cannot. A plain program, as Criterion does not start under it.
#include <algorithm>
#include <cstdio>
#include <functional>
#include <thread>
#include <vector>

#include "core/base/check.h"
#include "core/model/fiber_table.h"
#include "core/model/run_queue.h"
#include "core/model/shared_queue.h"

namespace weft {
namespace {

// Planted: an atomic whose stores release nothing.
template <class T>
struct RelaxedStores : std::atomic<T> {
  using std::atomic<T>::atomic;
  void store(T value, std::memory_order) { std::atomic<T>::store(value, relaxed); }
};

void on_two_threads(const std::function<void(int)>& body) {
  const std::jthread other(body, 1);
  body(0);
}

// The counts are plain, so an item that changes hands without a release is a race.
template <template <class> class Atomic>
void steal_from_a_run_queue() {
  using Queue = RunQueue<int, 4, Atomic>;
  Queue victim;
  std::vector<int> visits(2000);
  const auto visit_all = [](Queue& queue) {
    while (int* item = queue.pop()) ++*item;
  };
  const auto steal = [&](const std::stop_token& stop) {
    for (Queue own; !stop.stop_requested(); visit_all(own)) {
      if (own.steal_half(victim) == 0) std::this_thread::yield();
    }
  };
  {
    const std::array<std::jthread, 2> thieves{std::jthread(steal), std::jthread(steal)};
    for (int& item : visits) {
      item = 1;
      while (!victim.try_push(&item)) visit_all(victim);
    }
    spin_until([&] { return victim.size() == 0; });
  }
  check(std::ranges::count(visits, 2) == std::ssize(visits), "an item was lost or taken twice");
}

void pass_through_a_shared_queue() {
  constexpr uint32_t kRounds = 2000;
  static SharedQueue queue;
  static std::array<Fiber, 2> records;
  for (Fiber& fiber : records) queue.push(fiber);
  on_two_threads([](int) {
    for (uint32_t round = 0; round < kRounds; ++round) {
      List<Fiber> taken = queue.take(1);
      ++taken.front()->guest.as<uint32_t>();
      queue.push(taken);
    }
  });
  check(records[0].guest.as<uint32_t>() + records[1].guest.as<uint32_t>() == 2 * kRounds,
        "a fiber was shared");
}

void churn_and_trim_the_fiber_table() {
  fibers.allocate(nullptr);
  on_two_threads([](uintptr_t owner) {
    std::array<Fiber*, 100> records{};
    for (int round = 0; round < 50; ++round) {
      for (Fiber*& fiber : records)
        (fiber = fibers.allocate(nullptr))->guest.as<uintptr_t>() = owner;
      fibers.trim();
      for (Fiber* fiber : records) {
        check(fiber->guest.as<uintptr_t>() == owner && fibers.find(fiber->id()) == fiber,
              "a record was shared");
        fibers.free(*fiber, nullptr);
      }
    }
  });
}

}  // namespace
}  // namespace weft

// Any argument plants the bug.
int main(int argc, char**) {
  if (argc > 1) weft::steal_from_a_run_queue<weft::RelaxedStores>();
  weft::steal_from_a_run_queue<std::atomic>();
  weft::pass_through_a_shared_queue();
  weft::churn_and_trim_the_fiber_table();
  std::puts("ok");
}
