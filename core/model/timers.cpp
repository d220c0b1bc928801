#include "core/model/timers.h"

#include <algorithm>
#include <boost/intrusive/parent_from_member.hpp>

#include "core/model/processor.h"
#include "core/poll/netpoll.h"
#include "core/sched/park.h"

namespace weft {

// No lost timers. Each side writes, and then reads what the other wrote, under a lock:
//   add:          insert the timer        set the alarm if it is later
//   fire_timers:  clear the alarm         read every P's earliest timer
void Timers::add(Fiber& fiber, Nanos due) {
  {
    const Locked locked(lock_);
    fiber.timer.due = due;
    fiber.timer.armed = true;
    timers_.insert(timers_.end(), fiber.timer);  // a new deadline is usually the latest
  }
  netpoll::set_alarm(due);
}

void Timers::remove(Fiber& fiber) {
  const Locked locked(lock_);
  if (fiber.timer.armed) timers_.erase(timers_.iterator_to(fiber.timer));
  fiber.timer.armed = false;
}

Nanos Timers::fire(Nanos time, List<Fiber>& woken) {
  const Locked locked(lock_);
  while (!timers_.empty()) {
    Timer& timer = *timers_.begin();
    if (timer.due > time) return timer.due;
    timers_.erase(timers_.begin());
    timer.armed = false;
    notify(*boost::intrusive::get_parent_from_member(&timer, &Fiber::timer), woken);
  }
  return kNever;
}

void fire_timers(List<Fiber>& woken) {
  // Timers this close together share a wake-up; the kernel's own slack is 50 us.
  constexpr Nanos kSlack = 25 * kMicrosecond;
  netpoll::clear_alarm();
  const Nanos time = now();
  Nanos next = kNever;
  for (Processor& processor : processors) next = std::min(next, processor.timers.fire(time, woken));
  netpoll::set_alarm(std::max(next, time + kSlack));
}

}  // namespace weft
