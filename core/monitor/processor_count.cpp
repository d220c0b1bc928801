#include "core/monitor/processor_count.h"

#include <utility>

#include "core/config/settings.h"
#include "core/config/usable_cpus.h"
#include "core/model/global_queue.h"

#include "core/observe/stats.h"
#include "core/sched/idle.h"
#include "core/sched/places.h"

namespace weft {

// sysmon's affinity is the process's: `taskset --all-tasks` and a cpuset change it, and no fiber
// does.
void ProcessorCount::follow_cpus(Nanos time) {
  if (time < cpus_due_ || settings.chaos >= 0) return;
  cpus_due_ = time + tuning::kSampleInterval;
  if (const uint32_t cpus = cpus_usable_now()) for_cpus_ = cpus;
}

void ProcessorCount::add_to_load(const Rounds::Report& report) {
  const size_t held = idle::in_service() - idle::processor_count();
  ++load_.ticks;
  load_.held += held;
  load_.demand += held + count_queued();
  load_.service += report.service;
}

// If each P's thread gets a share s of a core, then cpus / s threads are running, and those that
// hold no P are rivals.
size_t ProcessorCount::wanted_for_share() const {
  const Nanos held_for = load_.service.held_for;
  const Nanos lost = load_.service.lost_for_long;
  constexpr Nanos kFactor = tuning::kProcessorsPerRival;
  const bool gets_enough = lent_ == 0 && lost * (kFactor + 1) < held_for;
  if (2 * held_for < tuning::kReviewPeriod || gets_enough) return 0;
  const size_t for_all = kFactor * for_cpus_ * held_for / (held_for - lost + 1);
  return for_all - std::min(for_all, kFactor * load_.held / load_.ticks);
}

// A few fibers do best on kernel threads of their own. For many, Ps are lent at once, and recalled
// by halves. That helps neither spinners, which give way only to the fibers of their own P, nor
// fibers for which stealing has not paid lately, nor a server whose only rivals may be its clients.
void ProcessorCount::review(Nanos time) {
  if (time < spun_at_ + tuning::kSampleInterval) load_ = {};
  const size_t for_share = wanted_for_share();
  const auto [held_for, lost, lost_for_long] = load_.service;
  const size_t demand = load_.ticks != 0 ? (load_.demand + load_.ticks / 2) / load_.ticks : 0;
  load_ = {};
  const bool has_rivals =
      2 * held_for >= tuning::kReviewPeriod && 2 * tuning::kProcessorsPerRival * lost >= held_for;
  // While threads are being started, a few may be the first of many.
  const uint64_t started = has_rivals ? stats::totals().fibers_started : 0;
  const bool is_steady = std::exchange(started_beside_rivals_, started) == started && has_rivals;
  if (is_steady && demand <= tuning::most_of_a_few(for_cpus_) / 2) places::note_rivals();
  const bool would_help = time >= withheld_at_ + tuning::kSampleInterval &&
                          (!places::has_crowd() || places::any_placed());
  const size_t wanted =
      std::max(would_help ? std::min(for_share, demand) : 0, for_cpus_) - for_cpus_;
  lent_ = wanted < lent_ ? (lent_ + wanted) / 2
                         : std::max<size_t>(lent_, std::min<size_t>(wanted, places::room()));
}

Nanos ProcessorCount::adjust(Nanos time, const Rounds::Report& report, bool all_are_stuck) {
  if (report.on_tick && places::adapts()) {
    follow_cpus(time);
    add_to_load(report);
  }
  if (report.has_spinners) spun_at_ = time;
  if (idle::withheld_until() != kNever) withheld_at_ = time;
  if (time >= review_due_) {
    review_due_ = time + tuning::kReviewPeriod;
    review(time);
  }
  if (all_are_stuck) {
    // Twice as many each time, as any number of fibers may come before the one that matters.
    const size_t beyond = std::max<size_t>(idle::in_service(), for_cpus_) - for_cpus_;
    lent_ = std::clamp<size_t>(2 * beyond, 1, Processors::kMostLent);
  }
  if (time >= idle::withheld_until() || report.fibers_wait_long) idle::stop_withholding();
  idle::keep_in_service(for_cpus_ + lent_);
  return std::min(idle::withheld_until(), lent_ != 0 ? review_due_ : kNever);
}

}  // namespace weft
