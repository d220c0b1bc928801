#include "core/monitor/round.h"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "core/config/settings.h"
#include "core/model/global_queue.h"
#include "core/observe/cpu_time.h"
#include "core/sched/blocking.h"
#include "core/sched/idle.h"
#include "core/sched/places.h"
#include "core/threads/kick.h"
#include "core/threads/machines.h"

namespace weft {

using tuning::kGlance;
using tuning::kSlice;
using tuning::kTick;

namespace {

void look_for_yield_storm(Processor& processor, Nanos time) {
  auto& seen = processor.seen;
  const uint64_t yields = processor.yields.get();
  if (yields - std::exchange(seen.yields, yields) >= tuning::kTurn) seen.storm_at = time;
  const bool is_storm = time < seen.storm_at + tuning::kSampleInterval;
  if (is_storm != processor.is_in_yield_storm.load(relaxed)) processor.is_in_yield_storm = is_storm;
}

// Its fibers run for longer than a move takes, and wait for a quarter of a tick. The P has made so
// many runs in that time.
bool has_backlog_to_share(const Processor& processor, uint64_t runs, Nanos time) {
  const Nanos run_length = time / static_cast<Nanos>(runs + 1);
  return run_length >= tuning::kMoveCost && processor.queued() > kTick / 4 / run_length;
}

}  // namespace

void Rounds::begin_tick(Nanos time) {
  tick_length_ = time - std::exchange(ticked_at_, time);
  next_tick_ = time + (settings.chaos >= 0 ? kTick / 4 : kTick);
  processors.give_chores(kTickPassed);
  if (solo::has_several_players() && idle::in_service() - idle::processor_count() == 1) {
    for (Machine& machine : machines) count_out_sleeper(machine);
  }
  solo::begin_if_alone();
  measures_ =
      starved_ || idle::processor_count() == 0 || idle::in_service() > processors.configured();
  if (!starved_) return;
  rusage usage{};
  sys::call(SYS_getrusage, RUSAGE_SELF, &usage);
  const long blocks = usage.ru_inblock + usage.ru_majflt;
  reads_disk_ = std::exchange(blocks_read_, blocks) != blocks;
}

void Rounds::staff_idle_processors(Nanos time) {
  const auto unstaffed = std::min<size_t>(idle::processor_count(), count_queued());
  idle::staff(std::min(unstaffed, std::exchange(unstaffed_, unstaffed)));
  if (unstaffed != 0) note_activity(time);
}

// Returns for how much of the last tick the P's holder had no core.
Nanos Rounds::measure_loss(Processor& processor, const Machine* machine) {
  const Machine* holder = measures_ ? machine : nullptr;
  const Machine* before = std::exchange(processor.seen.holder, holder);
  if (holder == nullptr) return 0;
  const Nanos cpu_time = cpu_time_of(*holder);
  const Nanos used = cpu_time - std::exchange(processor.seen.cpu_time, cpu_time);
  if (holder != before) return 0;
  const Nanos lost = std::clamp<Nanos>(tick_length_ - used, 0, tick_length_);
  // A client on the same machine takes the core in short bursts, and needs more of it the more it
  // is served. More Ps would win nothing from it.
  report_.service += {tick_length_, lost, reads_disk_ || lost >= kTick - kGlance ? lost : 0};
  return lost;
}

void Rounds::check_call(Processor& processor, Machine& machine, CallStatus::Snapshot status,
                        Nanos time) {
  auto& seen = processor.seen;
  const uint64_t call = status.calls();
  if (std::exchange(seen.call, call) != call) seen.call_since = time;
  if (starved_) suspect_call(machine);
  // While another P is idle, it takes care of the waiting work.
  const bool looks_again = time - seen.call_since >= (starved_ ? kGlance : kSlice)
                               ? retake(machine, processor, status)
                               : starved_ && report_.on_tick;
  if (looks_again) report_.next_round = std::min(report_.next_round, time + kGlance);
}

void Rounds::check_runner(Processor& processor, Machine& machine, Nanos time) {
  Fiber* fiber = machine.fiber();
  // With nobody waiting, a preemption only shows that the fiber computes, which may spare us the
  // ticks.
  if (fiber == nullptr || !(starved_ || places::adapts())) return;
  // Time with no core counts for less, but it counts: a page fault may wait for another fiber.
  const Nanos ran = time - processor.seen.running_since - processor.seen.lost * 3 / 4;

  if (!settings.preempt) return;
  const bool is_urgent = !made_room_ && global.is_urgent.load(relaxed);
  const bool makes_room_soon = is_urgent && fiber->habits.was_preempted();
  Nanos allowed = makes_room_soon ? kGlance : is_urgent ? kTick : kSlice;
  if (settings.chaos >= 0) allowed = this_machine().random.below(3) * kGlance;
  const bool spins = starved_ && fiber->slice.is_short();
  if (spins) allowed = std::min(allowed, fiber->slice.length());
  report_.has_spinners |= spins;
  if (spins || (makes_room_soon && report_.on_tick)) {
    report_.next_round =
        std::min(report_.next_round, time + std::max(allowed - ran, tuning::kMoveCost));
  }
  // It takes two sights to know a spin that has no `pause`. And fibers that yield in a loop often
  // spin between the yields, but never for a whole slice.
  const bool is_sampled =
      starved_ && report_.on_tick && (ran >= kTick || processor.seen.storm_at == time);
  if (ran < allowed && !is_sampled) return;
  made_room_ |= ran >= allowed;
  fiber->attend_to(ran >= allowed ? kPreempt : kReconsider);
  kick(machine, *fiber, false);
}

void Rounds::check_processor(Processor& processor, Nanos time) {
  auto& seen = processor.seen;
  Machine* machine = processor.machine.load();
  const uint64_t switches = processor.switches.get();
  const uint64_t progress = switches - std::exchange(seen.switches, switches);
  const Nanos lost = report_.on_tick ? measure_loss(processor, machine) : 0;
  if (report_.on_tick) {
    look_for_yield_storm(processor, time);
    const uint64_t runs = switches - std::exchange(seen.switches_at_tick, switches);
    report_.fibers_wait_long |=
        processors.are_many() && has_backlog_to_share(processor, runs, tick_length_);
  }
  if (progress != 0 || machine == nullptr) seen.running_since = time;
  seen.lost = std::min(seen.lost + lost, time - seen.running_since);
  if (progress > tuning::kFewSwitches || idle::processor_count() == 0) note_activity(time);
  if (progress > tuning::kFewSwitches || !starved_ || machine == nullptr) seen.quick_at = time;
  seen.quick_at = std::min(seen.quick_at + lost, time);
  report_.fibers_wait_long |= time - seen.quick_at >= kSlice;
  if (machine == nullptr) return;

  const Fiber* fiber = machine->fiber();
  const bool runs_long = time - seen.running_since >= kTick;
  // A recruit need not wait for another that is to wake it, and gets no core.
  if (fiber == nullptr && runs_long && processors.are_many()) machine->sleeper.wake();
  report_.long_runner |= runs_long || (fiber != nullptr && fiber->habits.was_preempted());
  const CallStatus::Snapshot status = machine->call.read();
  if (status.in_call() && !status.retaken()) check_call(processor, *machine, status, time);
  // An M that uses no CPU may just be descheduled. It is taken for a page fault only while the
  // process is reading from disk.
  if (reads_disk_ && runs_long && 2 * lost > tick_length_ && revoke(*machine, processor)) return;
  check_runner(processor, *machine, time);
}

Rounds::Report Rounds::make_round(Nanos time) {
  report_ = {.on_tick = time >= next_tick_, .service = {}};
  starved_ = (idle::processor_count() == 0 || idle::worker_wanted()) && any_work_queued();
  reads_disk_ = made_room_ = false;
  if (report_.on_tick) begin_tick(time);
  report_.next_round = next_tick_;
  for (Processor& processor :
       processors.starting_at(this_machine().random.below(processors.size()))) {
    check_processor(processor, time);
  }
  idle::cover();
  if (report_.on_tick) staff_idle_processors(time);
  report_.active = time < active_until_;
  return report_;
}

}  // namespace weft
