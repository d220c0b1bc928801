// Timers and deadlines, on a clock that the tests control.
#include "core/model/timers.h"

#include <criterion/criterion.h>

#include "core/model/processor.h"
#include "core/poll/alarm.h"

namespace weft {
namespace {

Nanos present = 0;
std::array<Processor, 2> two_processors;
std::array<Fiber, 3> sleepers;

void set_up() {
  cr_assert(alarm::open());
  read_clock_quickly = [](clockid_t, timespec* time) {
    *time = to_timespec(present);
    return 0;
  };
  processors = {two_processors, two_processors.size()};
  while (processors.grow() != nullptr) continue;
  for (Fiber& fiber : sleepers) cr_assert(fiber.parking.commit(*this_anchor().machine_base()));
}

// As park() does.
void add_timer(size_t processor, Fiber& fiber, Nanos due) {
  processors[processor].timers.add(fiber, due);
  alarm::set(due);
}

List<Fiber> fire_at(Nanos time) {
  List<Fiber> woken;
  present = time;
  alarm::fire_timers(woken);
  return woken;
}

}  // namespace

TestSuite(timers, .init = set_up, .timeout = 30);

Test(timers, fire_by_deadline_and_then_by_arrival) {
  add_timer(0, sleepers[0], 2 * kSecond);
  add_timer(0, sleepers[1], kSecond);
  add_timer(0, sleepers[2], kSecond);
  cr_expect(fire_at(kSecond - 1).empty());
  List<Fiber> woken = fire_at(2 * kSecond);
  for (const int index : {1, 2, 0}) cr_expect(woken.pop_front() == &sleepers[index]);
}

Test(timers, alarm_follows_the_earliest_of_every_p) {
  add_timer(0, sleepers[0], 2 * kSecond);
  add_timer(1, sleepers[1], kSecond);
  cr_expect(alarm::time() == kSecond);
  cr_expect(fire_at(kSecond).front() == &sleepers[1] && alarm::time() == 2 * kSecond);
  cr_expect(fire_at(2 * kSecond).front() == sleepers.data() && alarm::time() == kNever);
}

Test(timers, may_be_removed_before_or_after_they_fire) {
  Timers& timers = processors[0].timers;
  for (int i = 0; i < 3; ++i) timers.add(sleepers[i], (i + 1) * kSecond);
  cr_expect(fire_at(kSecond).front() == sleepers.data());
  timers.remove(sleepers[0]);
  timers.remove(sleepers[1]);
  cr_expect(fire_at(2 * kSecond).empty() && alarm::time() == 3 * kSecond);
}

Test(timers, fiber_that_has_yet_to_park_is_only_notified) {
  cr_assert(sleepers[0].parking.notify());
  add_timer(0, sleepers[0], kSecond);
  cr_expect(fire_at(kSecond).empty() && sleepers[0].parking.state() == ParkState::notified);
}

TestSuite(deadlines, .init = set_up, .timeout = 30);

Test(deadlines, saturate_at_never_and_at_zero) {
  present = kSecond;
  cr_expect(Deadline::after(kNever - 1).never() && Deadline{}.remaining() == kNever);
  cr_expect(to_nanos({INT64_MAX, 0}) == kNever);
  cr_expect(Deadline::after(5).remaining() == 5 && Deadline{1}.remaining() == 0);
}

}  // namespace weft
