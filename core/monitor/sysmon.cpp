#include "core/monitor/sysmon.h"

#include <poll.h>
#include <sys/timerfd.h>

#include <algorithm>

#include "core/model/above.h"
#include "core/monitor/outside_watch.h"
#include "core/monitor/placed_fibers.h"
#include "core/monitor/processor_count.h"
#include "core/monitor/round.h"
#include "core/monitor/schedtrace.h"
#include "core/monitor/stuck_processors.h"
#include "core/poll/alarm.h"
#include "core/poll/signal_watch.h"
#include "core/sched/idle.h"
#include "core/sched/places.h"
#include "core/sched/wake.h"
#include "core/threads/fence.h"
#include "core/threads/machines.h"

namespace weft::sysmon {
namespace {

// A timer that never expires, but is cancelled when the wall clock is set.
void watch_clock_steps(int fd) {
  const itimerspec far_off{.it_interval = {}, .it_value = to_timespec(kNever)};
  sys::call(SYS_timerfd_settime, fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &far_off, 0);
}

// Gives memory back. Stacks go soon, as they may hold any amount.
class Trimmer {
 public:
  // Returns when it next needs a round.
  Nanos trim_when_due(Nanos time) {
    if (time >= stacks_due_) {
      const solo::Player player;
      mailbox::clear_garbage();
      stacks_due_ = kNever;
      if (above::trim()) notice_garbage();
    }
    if (time >= records_due_) {
      const solo::Player player;
      records_due_ = kNever;
      fibers.trim();
      machines.trim();
    }
    const bool has_garbage = mailbox::has_garbage();
    if (has_garbage) stacks_due_ = std::min(stacks_due_, time + tuning::kReviewPeriod);
    if (has_garbage || fibers.worth_trimming()) {
      records_due_ = std::min(records_due_, time + tuning::kSpareLifetime);
    }
    return std::min(stacks_due_, records_due_);
  }

  [[nodiscard]] bool knows_of_garbage() const { return stacks_due_ != kNever; }

 private:
  Nanos stacks_due_ = kNever;
  Nanos records_due_ = kNever;
};

// A child in the same memory usually execs at once, and its parent then looks by itself.
class ChildWatch {
 public:
  Nanos look_when_due(Nanos time) {
    if (!mailbox::watches_child()) return due_ = kNever;
    if (time >= due_) {
      const solo::Player player;
      above::look_for_missed_wakes();
    }
    if (time >= due_ || due_ == kNever) due_ = time + tuning::kReviewPeriod;
    return due_;
  }

 private:
  Nanos due_ = kNever;
};

// sysmon's half of the protocol in sysmon_mailbox.h.
bool fall_asleep(bool will_trim) {
  mailbox::set_asleep();
  processors.give_chores(kTickPassed | kSysmonAsleep);
  if (idle::demand.processors.load() == 0 || (!will_trim && mailbox::has_garbage())) {
    mailbox::clear_asleep();
    return false;
  }
  if (!idle::all_idle()) fence_all_threads();  // for a work_queued() that saw sysmon awake
  idle::cover();
  return true;
}

void wait_for_events(Machine& machine, Nanos until, bool watch_network, OutsideWatch& outside) {
  // While a P is idle, its poller sees the alarm, unless the kernel has refused that thread.
  const bool watch_alarm = idle::worker_wanted() ||
                           (!idle::someone_polls() && idle::demand.searching.load(relaxed) == 0);

  constexpr size_t kOwn = 6;
  std::array<pollfd, kOwn + kMostEpolls> set{};
  auto& wake_up = set[0];
  auto& own_alarm = set[1];
  auto& signals = set[2];
  auto& clock_steps = set[3];
  auto& timers = set[4];
  auto& edges = set[5];
  std::span<pollfd> network;
  bool signalled = false;
  {
    const own::Pinned fds;
    const signal_watch::Vigil vigil(fds, signal_watch::falls_to_sysmon());
    wake_up = {fds[Own::wake_sysmon], POLLIN, 0};
    own_alarm = {fds[Own::sysmon_alarm], POLLIN, 0};
    signals = vigil.entry();
    clock_steps = {fds[Own::clock_steps], POLLIN, 0};
    timers = {watch_alarm ? fds[Own::alarm] : -1, POLLIN, 0};
    if (watch_alarm && watch_network) {
      network = netpoll::list_sets(fds, std::span(set).subspan<kOwn>());
    }
    edges = {outside.listens() ? fds[Own::signal_edges] : -1, POLLIN, 0};
    own::wait_for_any({set.data(), kOwn + network.size()}, std::min(until, vigil.until()));
    signalled = vigil.has_signals(signals);
    if (edges.revents != 0) outside.note_signal();
    for (const pollfd& each : {wake_up, own_alarm, clock_steps, timers}) {
      if (each.revents != 0) own::drain(each.fd);
    }
    if (clock_steps.revents != 0) watch_clock_steps(clock_steps.fd);
  }
  signalled |= signal_watch::take_request();
  const bool has_events = std::ranges::any_of(network, &pollfd::revents);
  if (!signalled && !has_events && (clock_steps.revents | timers.revents) == 0) return;
  const solo::Player player;
  List<Fiber> woken;
  if (clock_steps.revents != 0) {
    fibers.for_each([&](Fiber& fiber) {
      if (fiber.parking.on_wall_clock()) notify(fiber, woken);
    });
  }
  if (timers.revents != 0) alarm::fire_timers(woken);
  has_events ? idle::poll_now(machine, netpoll::Look::at_all_sets, woken)
             : places::note_wake_ups(woken);
  submit(woken);
  if (signalled) above::signals_arrived();
}

}  // namespace

bool open() {
  if (!own::open_eventfd(Own::wake_sysmon) ||
      !own::open_timerfd(Own::sysmon_alarm, CLOCK_MONOTONIC) ||
      !own::open_timerfd(Own::clock_steps, CLOCK_REALTIME)) {
    return false;
  }
  watch_clock_steps(own::Pinned()[Own::clock_steps]);
  return true;
}

void run_rounds(Machine& machine) {
  while (!mailbox::is_on_duty(machine) && !machine.mailbox.is_dismissed()) {
    machines.answer_broadcast(machine);
    machine.sleeper.sleep();
  }
  Rounds rounds;
  StuckProcessors stuck;
  ProcessorCount count;
  SpinSampler sampler;
  Schedtrace schedtrace;
  Trimmer trimmer;
  OutsideWatch outside;
  ChildWatch child;
  while (mailbox::is_on_duty(machine)) {
    machines.answer_broadcast(machine);
    mailbox::serve_request();
    const bool short_of_workers =
        idle::worker_wanted() && !idle::start_worker() && !machines.is_dismissing_helpers();
    if (short_of_workers) recall_placed_fibers();
    const Nanos time = now();
    const Rounds::Report report = rounds.make_round(time);
    const bool all_are_stuck = stuck.watch(time, short_of_workers);
    const Nanos trim_at = trimmer.trim_when_due(time);
    const Nanos next_duty = std::min(
        {count.adjust(time, report, all_are_stuck), sampler.sample_when_due(time),
         schedtrace.print_when_due(time), outside.look_when_due(time), child.look_when_due(time)});
    const bool asleep =
        !report.active && !short_of_workers && fall_asleep(trimmer.knows_of_garbage());
    const Nanos next_round = asleep ? trim_at : report.next_round;
    wait_for_events(machine, std::min(next_round, next_duty),
                    report.long_runner || short_of_workers, outside);
    if (asleep && !mailbox::clear_asleep()) rounds.note_activity(now());
  }
  machines.retire(machine);
}

}  // namespace weft::sysmon
