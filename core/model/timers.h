// Timers belong to the P on which their fiber parked. Anyone may fire them. One kernel timer, the
// netpoller's alarm, is kept no later than the earliest of them all.
#pragma once

#include <boost/intrusive/set.hpp>

#include "core/model/fiber.h"

namespace weft {

class alignas(64) Timers {
 public:
  void add(Fiber& fiber, Nanos due);
  void remove(Fiber& fiber);

  // Moves the fibers that are due and parked to `woken`. Returns the next time due.
  Nanos fire(Nanos time, List<Fiber>& woken);

 private:
  struct Earlier {
    bool operator()(const Timer& a, const Timer& b) const { return a.due < b.due; }
  };

  SpinLock lock_;
  boost::intrusive::multiset<Timer, boost::intrusive::compare<Earlier>,
                             boost::intrusive::constant_time_size<false>>
      timers_;
};

// Fires the due timers of every P, and sets the alarm for the next.
void fire_timers(List<Fiber>& woken);

}  // namespace weft
