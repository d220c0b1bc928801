// A steal moves fibers and their data to another core. That pays only if thief and victim then
// both stay busy for a while; fibers that hand a lock or a token to each other are faster on one P.
// So whichever of the two runs dry first judges the steal, and each one that did not pay doubles
// the time for which the next searcher leaves queued work alone. Fibers behind a P that has stopped
// switching wait only so long, and are then taken one at a time.
#include "core/sched/steal.h"

#include <algorithm>
#include <utility>

#include "core/config/settings.h"
#include "core/poll/alarm.h"
#include "core/poll/netpoll.h"
#include "core/sched/idle.h"
#include "core/sched/queues.h"
#include "core/sched/wake.h"

namespace weft {
namespace {

constexpr Nanos kLookInterval = 2 * kMicrosecond;  // each look costs the victim a cache miss
constexpr Nanos kLongestSpin = 12 * kMicrosecond;  // about what a sleep and a wake-up cost
constexpr Nanos kLongestNap = 150 * kMicrosecond;  // so the most that queued work is left alone
// A P that switches quickly gets to its own queue anyway, so nothing waits for the thief.
constexpr Nanos kLongestDelay = 2 * kMillisecond;
constexpr Nanos kStealCost = 6 * kMicrosecond;
constexpr Nanos kMigrationCost = 1500;               // per fiber
constexpr Nanos kContentionCost = 4 * kMicrosecond;  // with the cache misses that lead up to one
// A P that switches more often than this would spend its time waking a sleeper.
constexpr Nanos kQuickSwitch = 8 * kMicrosecond;

// How long a searcher leaves queued work alone.
alignas(64) constinit std::atomic<Nanos> steal_delay{0};

struct Survey {
  Fiber* stolen = nullptr;
  uint64_t switches = 0;  // by all other Ps, since the last look
  bool busy = false;
  bool queued = false;
};

uint64_t contentions_on(const Processor& processor) {
  const Machine* machine = processor.machine.load(relaxed);
  return machine != nullptr ? machine->counters.contentions.get() : 0;
}

// Zero if the P has changed hands.
Nanos cost_of_contention(const Processor& processor) {
  const auto count = static_cast<Nanos>(contentions_on(processor) -
                                        processor.last_steal.contentions.load(relaxed));
  return std::max<Nanos>(count, 0) * kContentionCost;
}

Fiber* steal(Machine& machine, Processor& victim, bool also_run_next, uint32_t most) {
  if (!idle::acquire_processor(machine)) return nullptr;
  Processor& thief = *machine.processor();
  uint32_t count = 0;
  if (!thief.has_work()) {  // a P that was handed off brings its own
    count = thief.queue.steal_half(victim.queue, most);
    if (count == 0) count = refill(thief, victim.backlog, most);
    if (Fiber* next = count == 0 && also_run_next ? take_run_next(victim) : nullptr) {
      enqueue(thief, *next);
      count = 1;
    }
  }
  Fiber* fiber = take_local(thief);
  if (fiber == nullptr) {
    idle::release_processor(*machine.let_go_of_processor());
  } else if (count != 0) {
    ++machine.counters.steals;
    const Nanos pays_off_at = now() + kStealCost + count * kMigrationCost;
    for (auto [one, other] : {std::pair(&thief, &victim), std::pair(&victim, &thief)}) {
      one->last_steal.partner.store(other, relaxed);
      one->last_steal.contentions.store(contentions_on(*one), relaxed);
      one->last_steal.pays_off_at.store(pays_off_at, release);
    }
  }
  return fiber;
}

// A fiber in run_next is stolen only from a P that has not switched since a look just before, as
// its waker usually parks at once.
Survey look_around(Machine& machine, bool looked_just_now, Nanos waited) {
  const Nanos owed = steal_delay.load(relaxed);
  Survey survey;
  const size_t first = machine.random.below(processors.size());
  for (size_t i = 0; i < processors.size() && survey.stolen == nullptr; ++i) {
    Processor& victim = processors[(first + i) % processors.size()];
    const bool held = victim.machine.load(relaxed) != nullptr;
    const uint64_t switches = victim.switches.get();
    const uint64_t progress = switches - victim.last_steal.switches_when_searched.load(relaxed);
    if (progress != 0) victim.last_steal.switches_when_searched.store(switches, relaxed);
    survey.busy |= held;
    survey.switches += held ? progress : 0;
    if (!victim.has_work()) continue;
    survey.queued = true;
    const bool stuck = !held || (looked_just_now && progress == 0);
    const bool too_soon = held && waited < (stuck ? std::min(owed, kLongestNap) : owed);
    if (!too_soon && (stuck || victim.queued() != 0)) {
      survey.stolen = steal(machine, victim, stuck, held && waited < owed ? 1 : UINT32_MAX);
    }
  }
  return survey;
}

Fiber* take_shared_work(Machine& machine) {
  if (global.empty() || !idle::acquire_processor(machine)) return nullptr;
  Fiber* fiber = take_global(*machine.processor());
  if (fiber == nullptr) idle::release_processor(*machine.let_go_of_processor());
  return fiber;
}

// Stands in for a poller, unless a busy P is polling anyway.
Fiber* poll_if_neglected(Machine& machine, uint32_t& polls_seen) {
  List<Fiber> woken;
  if (polls_seen == netpoll::poll_count() && !idle::someone_polls()) {
    idle::poll_now(machine, woken);
  }
  polls_seen = netpoll::poll_count();
  return start_on(machine, woken);
}

}  // namespace

Fiber* start_on(Machine& machine, List<Fiber>& woken) {
  if (woken.empty()) return nullptr;
  if (!idle::acquire_processor(machine)) {
    submit(woken);
    return nullptr;
  }
  Fiber* first = woken.pop_front();
  enqueue(*machine.processor(), woken);
  return first;
}

void judge_last_steal(Processor& processor) {
  Nanos pays_off_at = processor.last_steal.pays_off_at.exchange(0);
  if (pays_off_at == 0) return;
  Processor& partner = *processor.last_steal.partner.load(relaxed);
  partner.last_steal.pays_off_at.store(0, relaxed);
  pays_off_at += cost_of_contention(processor) + cost_of_contention(partner);
  const Nanos before = steal_delay.load(relaxed);
  const bool paid = now() >= pays_off_at || settings.chaos >= 0;
  const Nanos after = paid ? before / 3 : std::min(2 * before + kLookInterval, kLongestDelay);
  if (after != before) steal_delay.store(after, relaxed);
}

Fiber* search(Machine& machine) {
  const Nanos started = now();
  const Nanos delayed_until = started + steal_delay.load(relaxed);
  Nanos spin_until = started + kLongestSpin;
  Nanos nap_length = 0;
  Nanos counted_since = started;
  uint64_t switches = 0;
  uint32_t polls_seen = netpoll::poll_count();
  bool looked_just_now = false;
  for (Nanos time = started; idle::processor_count() != 0; time = now()) {
    if (Fiber* fiber = take_shared_work(machine)) return fiber;
    const Survey survey = look_around(machine, looked_just_now, time - started);
    if (survey.stolen != nullptr) return survey.stolen;
    if (!survey.busy && !survey.queued) break;
    if (time != started) switches += survey.switches;

    if (time < spin_until || !looked_just_now) {
      for (const Nanos next = time + kLookInterval; now() < next;) pause_cpu();
      looked_just_now = true;
      continue;
    }
    const bool quick = static_cast<Nanos>(switches) * kQuickSwitch > time - counted_since;
    if (!quick && !survey.queued) break;
    if (Fiber* fiber = poll_if_neglected(machine, polls_seen)) return fiber;
    nap_length = std::min(2 * nap_length + kLongestSpin, kLongestNap);
    const Nanos wake_at = time + std::clamp(delayed_until - time, nap_length, kLongestNap);
    if (!idle::nap(machine, std::min(wake_at, std::max(alarm::time(), time)))) break;
    if (Fiber* fiber = poll_if_neglected(machine, polls_seen)) return fiber;
    counted_since = time;
    switches = 0;
    looked_just_now = false;
    spin_until = 0;
  }
  return nullptr;
}

}  // namespace weft
