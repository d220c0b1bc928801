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
    if (due < earliest_.load(relaxed)) earliest_.store(due);
  }

  // Whether or not it has fired.
  void remove(Fiber& fiber) {
    // Pairs with the store in disarm(), after which the tree has let go of it.
    if (std::atomic_ref(fiber.timer.due_).load(acquire) == Timer::kUnarmed) return;
    const Locked locked(lock_);
    if (fiber.timer.due_ != Timer::kUnarmed) disarm(fiber.timer);
  }

  [[nodiscard]] Nanos earliest() const { return earliest_.load(); }

  // Moves the fibers that are due and parked to `woken`.
  void fire(Nanos time, List<Fiber>& woken) {
    if (earliest() > time) return;
    const Locked locked(lock_);
    while (!timers_.empty() && timers_.begin()->due_ <= time) {
      Timer& timer = *timers_.begin();
      disarm(timer);
      notify(*boost::intrusive::get_parent_from_member(&timer, &Fiber::timer), woken);
    }
  }

 private:
  struct Earlier {
    bool operator()(const Timer& a, const Timer& b) const { return a.due_ < b.due_; }
  };

  void disarm(Timer& timer) {
    timers_.erase(timers_.iterator_to(timer));
    std::atomic_ref(timer.due_).store(Timer::kUnarmed, release);
    earliest_.store(timers_.empty() ? kNever : timers_.begin()->due_, relaxed);
  }

  SpinLock<Rank::timers> lock_;
  std::atomic<Nanos> earliest_{kNever};  // written under the lock
  boost::intrusive::multiset<Timer, boost::intrusive::compare<Earlier>,
                             boost::intrusive::constant_time_size<false>>
      timers_;
};

}  // namespace weft
