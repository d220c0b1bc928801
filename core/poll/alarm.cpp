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

void clear() {
  const Locked locked(state.lock);
  state.due.store(kNever);
}

}  // namespace

bool open() {
  clear();
  return own::open_timerfd(Own::alarm, CLOCK_MONOTONIC);
}

void set(Nanos due) {
  if (due >= state.due.load()) return;
  const Locked locked(state.lock);
  if (due >= state.due.load(relaxed)) return;
  state.due.store(due);
  const itimerspec setting{.it_interval = {}, .it_value = to_timespec(due > 0 ? due : 1)};
  sys::call(SYS_timerfd_settime, own::Pinned()[Own::alarm], TFD_TIMER_ABSTIME, &setting, nullptr);
}

Nanos time() { return state.due.load(relaxed); }

void fire_timers(List<Fiber>& woken) {
  clear();
  const Nanos time = now();
  Nanos next = kNever;
  for (Processor& processor : processors) next = std::min(next, processor.timers.fire(time, woken));
  set(std::max(next, time + tuning::kLongRun));  // timers so close together share a wake-up
}

}  // namespace weft::alarm
