#include "core/poll/alarm.h"

#include <sys/timerfd.h>

#include "core/model/processor.h"
#include "core/resources/own_descriptors.h"

namespace weft::alarm {
namespace {

struct alignas(64) State {
  SpinLock<Rank::alarm> lock;
  std::atomic<Nanos> due{0};  // written under the lock
};
constinit State state;

void arm(Nanos due) {
  state.lock.assert_held();
  state.due.store(due);
  if (due == kNever) return;
  const itimerspec setting{.it_interval = {}, .it_value = to_timespec(due > 0 ? due : 1)};
  sys::call(SYS_timerfd_settime, own::Pinned()[Own::alarm], TFD_TIMER_ABSTIME, &setting, nullptr);
}

bool leave_to_holder(Processor& processor) {
  if (!processors.are_many() || processor.machine.load(relaxed) == nullptr ||
      processor.chores.any(kTimersDue)) {
    return false;
  }
  processor.chores.add(kTimersDue);
  return true;
}

Nanos next_due() {
  Nanos next = kNever;
  for (const Processor& processor : processors) next = std::min(next, processor.timers.earliest());
  return next;
}

}  // namespace

bool open() {
  state.due = kNever;
  return own::open_timerfd(Own::alarm, CLOCK_MONOTONIC);
}

void set(Nanos due) {
  if (due >= state.due.load()) return;
  const Locked locked(state.lock);
  if (due < state.due.load(relaxed)) arm(due);
}

Nanos time() { return state.due.load(relaxed); }

void fire_timers(List<Fiber>& woken) {
  const Nanos time = now();
  Nanos next = kNever;
  for (Processor& processor : processors) {
    Timers& timers = processor.timers;
    if (timers.earliest() <= time && !leave_to_holder(processor)) timers.fire(time, woken);
    next = std::min(next, timers.earliest());
  }
  const Nanos soonest = time + tuning::kLongRun;  // timers so close together share a wake-up
  next = std::max(next, soonest);
  {
    const Locked locked(state.lock);
    arm(next);
  }
  if (next != soonest) set(std::max(next_due(), soonest));
}

}  // namespace weft::alarm
