#include "core/monitor/outside_watch.h"

#include <utility>

#include "core/model/above.h"
#include "core/model/solo.h"
#include "core/poll/signal_edges.h"
#include "core/threads/machines.h"

namespace weft::sysmon {

Nanos OutsideWatch::look_when_due(Nanos time) {
  if (time < quiet_until_) return quiet_until_;
  quiet_until_ = 0;
  const bool is_open = signal_edges::are_open();
  const bool for_signals =
      std::exchange(was_open_, is_open) ? std::exchange(has_signal_, false) : is_open;
  const Nanos pause = tuning::kPauseForEachHome * machines.count();
  if (!for_signals && time < looked_at_ + std::max(pause, tuning::kSampleInterval)) return kNever;

  looked_at_ = time;
  if (for_signals) signal_edges::rearm();
  const solo::Player player;
  above::look_at_homes(for_signals);
  if (!for_signals) return kNever;
  return quiet_until_ = time + pause;
}

}  // namespace weft::sysmon
