#include "core/monitor/round.h"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "core/config/settings.h"
#include "core/model/global_queue.h"
#include "core/observe/cpu_time.h"
#include "core/sched/blocking.h"
#include "core/sched/idle.h"

#include "core/threads/kick.h"

namespace weft {
namespace {

using tuning::kSlice;
constexpr Nanos kGlance = 50 * kMicrosecond;  // a call or a run this long is not about to end
constexpr uint64_t kFewSwitches = 4;  // in a round; accounting for each costs less than a tick

}  // namespace

void Rounds::check_call(Processor& processor, Machine& machine, CallStatus::Snapshot status,
                        Nanos time) {
  auto& seen = processor.seen;
  const uint64_t call = status.calls();
  if (std::exchange(seen.call, call) != call) seen.call_since = time;
  if (starved_) suspect_call(machine);
  // While another P is idle, it takes care of the waiting work.
  if (time - seen.call_since >= (starved_ ? kGlance : kSlice)) {
    look_again_ |= retake(machine, processor, status);
  } else {
    look_again_ |= starved_ && on_tick_;
  }
}

// An M that uses no CPU may just be descheduled. It is taken for a page fault only while the
// process is reading from disk.
bool Rounds::stalled_on_disk(Processor& processor, const Machine& machine) {
  rusage usage{};
  sys::call(SYS_getrusage, RUSAGE_SELF, &usage);
  const long blocks = usage.ru_inblock + usage.ru_majflt;
  if (std::exchange(blocks_read_, blocks) == blocks) return false;
  const Nanos used = cpu_time_of(machine);
  return used - std::exchange(processor.seen.cpu_time, used) < kTick / 2;
}

void Rounds::check_runner(Processor& processor, Machine& machine, Nanos time) {
  Fiber* fiber = machine.fiber();
  if (fiber == nullptr || !starved_) return;
  const Nanos ran = time - processor.seen.running_since;
  if (on_tick_ && ran >= kTick && stalled_on_disk(processor, machine) &&
      revoke(machine, processor)) {
    return;
  }
  if (!settings.preempt) return;
  const bool urgent = !made_room_ && global.is_urgent.load(relaxed);
  Nanos allowed = kSlice;
  if (settings.chaos >= 0) {
    allowed = this_machine().random.below(3) * kGlance;
  } else if (urgent) {
    allowed = fiber->habits.was_preempted() ? kGlance : kTick;
  } else if (fiber->habits.is_hog() && processors.have_work()) {
    allowed = kTick;
  }
  if (fiber->slice.is_short()) {
    allowed = std::min(allowed, fiber->slice.length());
    const Nanos left = std::max(allowed - ran, tuning::kSpinRound);
    short_slice_ends_ = std::min(short_slice_ends_, time + left);
  }
  if (ran < allowed) {
    look_again_ |= urgent && on_tick_ && fiber->habits.was_preempted();
    return;
  }
  made_room_ = true;
  fiber->attend_to(kPreempt);
  kick(machine, *fiber, false);
}

Rounds::Report Rounds::make_round(Nanos time) {
  on_tick_ = time >= next_tick_;
  if (on_tick_) {
    next_tick_ = time + (settings.chaos >= 0 ? kTick / 4 : kTick);
    processors.give_chores(kTickPassed);
    solo::begin_if_alone();
  }
  starved_ = (idle::processor_count() == 0 || idle::worker_wanted()) && any_work_queued();
  look_again_ = made_room_ = false;
  short_slice_ends_ = kNever;
  Report report;
  const size_t first = this_machine().random.below(processors.size());
  for (size_t i = 0; i < processors.size(); ++i) {
    Processor& processor = processors[(first + i) % processors.size()];
    const uint64_t switches = processor.switches.get();
    Machine* machine = processor.machine.load();
    const uint64_t progress = switches - std::exchange(processor.seen.switches, switches);
    if (progress != 0 || machine == nullptr) processor.seen.running_since = time;
    if (progress > kFewSwitches || idle::processor_count() == 0) note_activity(time);
    if (machine == nullptr) continue;
    const Fiber* fiber = machine->fiber();
    report.long_runner |= time - processor.seen.running_since >= kTick ||
                          (fiber != nullptr && fiber->habits.was_preempted());
    const CallStatus::Snapshot status = machine->call.read();
    if (status.in_call() && !status.retaken()) check_call(processor, *machine, status, time);
    check_runner(processor, *machine, time);
  }
  idle::cover();
  report.active = time < active_until_;
  report.fibers_wait = starved_;
  report.next_round = std::min(look_again_ ? time + kGlance : next_tick_, short_slice_ends_);
  return report;
}

}  // namespace weft
