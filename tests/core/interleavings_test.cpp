// The real RunQueue, with an owner and two thieves, in every schedule of a few preemptions.
#include <criterion/criterion.h>

#include <algorithm>
#include <set>
#include <string>

#include "core/model/run_queue.h"
#include "tests/core/explorer.h"

namespace weft::test {
namespace {

constexpr int kMostPreemptions = 3;

// Planted: the compare and the exchange are two steps.
template <class T>
struct TornExchange : ExploredAtomic<T> {
  bool compare_exchange_strong(T& expected, T desired) {
    if (!ExploredAtomic<T>::compare_exchange_strong(expected, expected)) return false;
    this->store(desired, relaxed);
    return true;
  }
};

// The owner overfills its queue, so that slots are reused. One thief robs the owner, and the other
// robs that thief first.
template <uint32_t Slots, template <class> class Atomic>
bool each_item_is_taken_once(Explorer& explorer) {
  using Queue = RunQueue<int, Slots, Atomic>;
  Queue owner;
  Queue first_thief;
  Queue second_thief;
  std::array<int, Slots + 2> takes{};
  const auto take_one = [](Queue& queue) {
    if (int* item = queue.pop()) ++*item;
  };
  const auto produce = [&] {
    for (int& item : takes) {
      while (!owner.try_push(&item)) take_one(owner);
    }
    take_one(owner);
  };
  const auto rob_owner = [&] {
    if (first_thief.steal_half(owner) != 0) take_one(first_thief);
  };
  const auto rob_either = [&] {
    if (second_thief.steal_half(first_thief) == 0) second_thief.steal_half(owner);
  };
  explorer.run({produce, rob_owner, rob_either});
  for (Queue* queue : {&owner, &first_thief, &second_thief}) {
    if (queue->size() > Slots) return false;
    while (queue->size() != 0) take_one(*queue);
  }
  return std::ranges::all_of(takes, [](int count) { return count == 1; });
}

template <uint32_t Slots, template <class> class Atomic>
bool conserves_items() {
  Explorer explorer(kMostPreemptions);
  do {
    if (!each_item_is_taken_once<Slots, Atomic>(explorer)) return false;
  } while (explorer.next_schedule());
  return true;
}

size_t orders_of_two_threads(int most_preemptions) {
  Explorer explorer(most_preemptions);
  std::set<std::string> orders;
  do {
    std::string order;
    const auto three_steps = [&](char name) {
      for (int i = 0; i < 3; ++i) {
        interleave();
        order += name;
      }
    };
    explorer.run({[&] { three_steps('a'); }, [&] { three_steps('b'); }});
    orders.insert(order);
  } while (explorer.next_schedule());
  return orders.size();
}

}  // namespace

TestSuite(interleavings, .timeout = 240);

Test(interleavings, explorer_finds_every_order) {
  cr_expect(orders_of_two_threads(0) == 2);
  cr_expect(orders_of_two_threads(4) == 20);  // 6 choose 3
}

Test(interleavings, run_queue_conserves_items) {
  cr_expect((conserves_items<1, ExploredAtomic>()));
  cr_expect((conserves_items<2, ExploredAtomic>()));
  cr_expect((conserves_items<4, ExploredAtomic>()));
}

Test(interleavings, planted_bug_in_the_run_queue_is_caught) {
  cr_expect(!(conserves_items<2, TornExchange>()));
  cr_expect(!(conserves_items<4, TornExchange>()));
}

}  // namespace weft::test
