// Timers and deadlines, on a clock and an alarm that the tests control.
#include "core/model/timers.h"

#include <criterion/criterion.h>

#include <algorithm>

#include "core/model/processor.h"
#include "core/poll/netpoll.h"

namespace weft {
namespace {

Nanos alarm_due = kNever;
Nanos present = 0;
std::array<Processor, 2> two_processors;
std::array<Fiber, 3> sleepers;

void set_up() {
  read_clock = [](clockid_t, timespec* time) {
    *time = to_timespec(present);
    return 0;
  };
  processors = {two_processors, two_processors.size()};
  for (Fiber& fiber : sleepers) fiber.park_state.store(ParkState::parked);
}

List<Fiber> fire_at(Nanos time) {
  List<Fiber> woken;
  present = time;
  fire_timers(woken);
  return woken;
}

}  // namespace

void netpoll::set_alarm(Nanos due) { alarm_due = std::min(alarm_due, due); }
void netpoll::clear_alarm() { alarm_due = kNever; }

TestSuite(timers, .init = set_up, .timeout = 30);

Test(timers, fire_by_deadline_and_then_by_arrival) {
  processors[0].timers.add(sleepers[0], 2 * kSecond);
  processors[0].timers.add(sleepers[1], kSecond);
  processors[0].timers.add(sleepers[2], kSecond);
  cr_expect(fire_at(kSecond - 1).empty());
  List<Fiber> woken = fire_at(2 * kSecond);
  for (const int index : {1, 2, 0}) cr_expect(woken.pop_front() == &sleepers[index]);
}

Test(timers, alarm_follows_the_earliest_of_every_p) {
  processors[0].timers.add(sleepers[0], 2 * kSecond);
  processors[1].timers.add(sleepers[1], kSecond);
  cr_expect(alarm_due == kSecond);
  cr_expect(fire_at(kSecond).front() == &sleepers[1] && alarm_due == 2 * kSecond);
  cr_expect(fire_at(2 * kSecond).front() == sleepers.data() && alarm_due == kNever);
}

Test(timers, may_be_removed_before_or_after_they_fire) {
  Timers& timers = processors[0].timers;
  for (int i = 0; i < 3; ++i) timers.add(sleepers[i], (i + 1) * kSecond);
  cr_expect(fire_at(kSecond).front() == sleepers.data());
  timers.remove(sleepers[0]);
  timers.remove(sleepers[1]);
  cr_expect(fire_at(2 * kSecond).empty() && alarm_due == 3 * kSecond);
}

Test(timers, fiber_that_has_yet_to_park_is_only_notified) {
  sleepers[0].park_state.store(ParkState::awake);
  processors[0].timers.add(sleepers[0], kSecond);
  cr_expect(fire_at(kSecond).empty() && sleepers[0].park_state.load() == ParkState::notified);
}

TestSuite(deadlines, .init = set_up, .timeout = 30);

Test(deadlines, saturate_at_never_and_at_zero) {
  present = kSecond;
  cr_expect(Deadline::after(kNever - 1).never() && Deadline{}.remaining() == kNever);
  cr_expect(to_nanos({INT64_MAX, 0}) == kNever);
  cr_expect(Deadline::after(5).remaining() == 5 && Deadline{1}.remaining() == 0);
}

}  // namespace weft
