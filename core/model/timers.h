// The deadlines of the fibers that have parked on one P. Anyone may fire them; core/poll/netpoll.h
// sees that someone does.
#pragma once

#include <boost/intrusive/parent_from_member.hpp>
#include <boost/intrusive/set.hpp>

#include "core/model/fiber.h"

namespace weft {

class alignas(64) Timers {
 public:
  void add(Fiber& fiber, Nanos due) {
    const Locked locked(lock_);
    fiber.timer.due_ = due;
    timers_.insert(timers_.end(), fiber.timer);  // a new deadline is usually the latest
  }

  // Whether or not it has fired.
  void remove(Fiber& fiber) {
    const Locked locked(lock_);
    if (fiber.timer.due_ != Timer::kUnarmed) disarm(fiber.timer);
  }

  // Moves the fibers that are due and parked to `woken`. Returns the next time due.
  Nanos fire(Nanos time, List<Fiber>& woken) {
    const Locked locked(lock_);
    while (!timers_.empty()) {
      Timer& timer = *timers_.begin();
      if (timer.due_ > time) return timer.due_;
      disarm(timer);
      notify(*boost::intrusive::get_parent_from_member(&timer, &Fiber::timer), woken);
    }
    return kNever;
  }

 private:
  struct Earlier {
    bool operator()(const Timer& a, const Timer& b) const { return a.due_ < b.due_; }
  };

  void disarm(Timer& timer) {
    timers_.erase(timers_.iterator_to(timer));
    timer.due_ = Timer::kUnarmed;
  }

  SpinLock<Rank::timers> lock_;
  boost::intrusive::multiset<Timer, boost::intrusive::compare<Earlier>,
                             boost::intrusive::constant_time_size<false>>
      timers_;
};

}  // namespace weft
