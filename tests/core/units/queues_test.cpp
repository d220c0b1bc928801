// A P's run queue, and the queue that all Ps share.
#include <criterion/criterion.h>

#include "core/model/run_queue.h"
#include "core/model/shared_queue.h"

namespace weft::test {
namespace {

using Queue = RunQueue<int, 4>;

}  // namespace

TestSuite(run_queue, .timeout = 120);

Test(run_queue, is_first_in_first_out_and_refuses_when_full) {
  Queue queue;
  std::array<int, 4> items{};
  for (int lap = 0; lap < 3; ++lap) {
    for (int& item : items) cr_assert(queue.try_push(&item));
    cr_expect(queue.size() == 4 && !queue.try_push(items.data()));
    for (int& item : items) cr_expect(queue.pop() == &item);
    cr_expect(queue.size() == 0 && queue.pop() == nullptr);
    cr_assert(queue.try_push(items.data()) && queue.pop() != nullptr);  // start at another slot
  }
}

Test(run_queue, thief_takes_the_older_half_rounded_up) {
  Queue victim;
  Queue thief;
  std::array<int, 4> items{};
  for (uint32_t count = 0; count <= items.size(); ++count) {
    for (uint32_t i = 0; i < count; ++i) cr_assert(victim.try_push(&items[i]));
    const uint32_t half = (count + 1) / 2;
    cr_expect(thief.steal_half(victim) == half);
    for (uint32_t i = 0; i < count; ++i) cr_expect((i < half ? thief : victim).pop() == &items[i]);
    cr_expect(thief.size() == 0 && victim.size() == 0);
  }
}

TestSuite(shared_queue, .timeout = 30);

Test(shared_queue, gives_at_most_what_is_asked_in_order) {
  std::array<Fiber, 3> records;
  SharedQueue queue;
  for (Fiber& fiber : records) queue.push(fiber);
  List<Fiber> taken = queue.take(2);
  cr_expect(queue.size() == 1 && taken.front() == records.data());
  queue.push(taken);
  cr_expect(queue.size() == 3 && taken.empty());
  taken = queue.take(10);
  for (const int index : {2, 0, 1}) cr_expect(taken.pop_front() == &records[index]);
  cr_expect(taken.empty() && queue.size() == 0);
}

}  // namespace weft::test
