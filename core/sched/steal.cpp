#include "core/sched/steal.h"

#include "core/sched/idle.h"
#include "core/sched/lingerers.h"
#include "core/sched/queues.h"
#include "core/sched/steal_ledger.h"
#include "core/sched/wake.h"

namespace weft {
namespace {

struct Survey {
  Fiber* stolen = nullptr;
  bool is_worth_a_wait = false;  // some P is busy, or has work
};

// Work from outside is a split too, as it would otherwise have waited for a busy P. False if there
// is none.
bool note_start_beside_others(Machine& machine) {
  Processor& own = *machine.processor();
  for (Processor& other : processors.starting_at(machine.random.below(processors.size()))) {
    if (&other != &own && other.machine.load(relaxed) != nullptr) {
      steal_ledger::note_split(own, other, 0);
      return true;
    }
  }
  return false;
}

// For the holder of a P.
Fiber* steal(Machine& machine, Processor& victim, bool also_run_next) {
  Processor& thief = *machine.processor();
  uint32_t count = 0;
  if (!thief.has_work()) {  // a P that was handed off brings its own
    count = thief.queue.steal_half(victim.queue);
    if (count == 0) count = refill(thief, victim.backlog);
    if (Fiber* next = count == 0 && also_run_next ? take_run_next(victim) : nullptr) {
      enqueue(thief, *next);
      count = 1;
    }
  }
  Fiber* fiber = take_local(thief);
  if (fiber != nullptr && count != 0) {
    ++machine.counters.steals;
    if (victim.machine.load(relaxed) != nullptr) steal_ledger::note_split(thief, victim, count);
  }
  return fiber;
}

Fiber* steal_for_idle_processor(Machine& machine, Processor& victim, bool also_run_next) {
  if (!idle::acquire_processor(machine)) return nullptr;
  Fiber* fiber = steal(machine, victim, also_run_next);
  if (fiber == nullptr) idle::release_processor(*machine.let_go_of_processor());
  return fiber;
}

// A fiber in run_next is stolen only from a P that has not switched since a look just before, as
// its waker usually parks at once.
Survey look_around(Machine& machine, bool looked_just_now) {
  Survey survey;
  for (Processor& victim : processors.starting_at(machine.random.below(processors.size()))) {
    const bool is_held = victim.machine.load(relaxed) != nullptr;
    const bool has_switched = victim.has_switched_since_last_look();
    survey.is_worth_a_wait |= is_held;
    if (!victim.has_work()) continue;
    survey.is_worth_a_wait = true;
    const bool stands_still = !is_held || (looked_just_now && !has_switched);
    if (!stands_still && victim.queued() == 0) continue;
    survey.stolen = steal_for_idle_processor(machine, victim, stands_still);
    if (survey.stolen != nullptr) break;
  }
  return survey;
}

Fiber* take_shared_work(Machine& machine) {
  if (global.empty() || !idle::acquire_processor(machine)) return nullptr;
  Fiber* fiber = take_shared(*machine.processor());
  if (fiber != nullptr) {
    note_start_beside_others(machine);
  } else {
    idle::release_processor(*machine.let_go_of_processor());
  }
  return fiber;
}

// What a lingering P does between waits. It looks at its share of the other Ps each time, and comes
// back to one that has only a fiber in run_next.
class Glances {
 public:
  Fiber* take_work(Machine& machine) {
    size_t left = lingerers::share_to_watch(*machine.processor());
    if (left == 0) return nullptr;
    if (Fiber* fiber = global.empty() ? nullptr : take_shared(*machine.processor())) return fiber;
    if (Fiber* fiber = take_newly_woken(machine)) return fiber;
    Processor* watched = std::exchange(watched_, nullptr);
    if (watched != nullptr && watched->switches.get() == switches_)
      return steal(machine, *watched, true);
    for (Processor& victim : processors.starting_at(machine.random.below(processors.size()))) {
      if (victim.queued() != 0) return steal(machine, victim, false);
      if (victim.has_work()) {
        watched_ = &victim;
        switches_ = victim.switches.get();
      }
      if (--left == 0 || machine.processor()->inbox.is_filled()) break;
    }
    return nullptr;
  }

 private:
  Processor* watched_ = nullptr;
  uint64_t switches_ = 0;
};

}  // namespace

Fiber* linger(Machine& machine, Nanos length) {
  Processor& processor = *machine.processor();
  lingerers::join(processor);
  Glances glances;
  Fiber* found = nullptr;
  for (Nanos time = now(), end = time + length; found == nullptr && time < end;) {
    const Nanos next_glance = time + tuning::kMoveCost;
    while (!processor.inbox.is_filled() && (time = now()) < next_glance) pause_cpu();
    if (processor.inbox.is_filled()) break;
    found = glances.take_work(machine);
  }
  Fiber* gift = lingerers::leave(processor);
  if (found == nullptr) {
    if (gift != nullptr) steal_ledger::note_gift(machine, 0);
    return gift;
  }
  if (gift != nullptr) enqueue(processor, *gift);
  if (processor.has_work()) idle::work_queued();
  return found;
}

Fiber* start_on(Machine& machine, List<Fiber>& woken) {
  if (woken.empty()) return nullptr;
  if (!idle::acquire_processor(machine)) {
    submit(woken);
    return nullptr;
  }
  // The busy P would have found them with no wake-up, as when its own fiber has sent the data.
  if (note_start_beside_others(machine) && !processors.are_many()) steal_ledger::note_wake_up();
  Fiber* first = woken.pop_front();
  if (processors.are_many()) hand_out(woken);
  enqueue(*machine.processor(), woken);
  return first;
}

Fiber* search(Machine& machine) {
  if (const Nanos verdict = steal_ledger::take_verdict()) idle::withhold_processors(verdict);
  const Nanos started = now();
  for (bool looked_just_now = false; idle::processor_count() != 0; looked_just_now = true) {
    if (Fiber* fiber = take_shared_work(machine)) return fiber;
    const Survey survey = look_around(machine, looked_just_now);
    if (survey.stolen != nullptr) return survey.stolen;
    const Nanos time = now();
    if (!survey.is_worth_a_wait || (looked_just_now && time >= started + tuning::kWakeUpCost))
      break;
    while (now() < time + tuning::kMoveCost) pause_cpu();  // each look costs the victim a move
  }
  if (processors.have_work()) steal_ledger::note_wake_up();  // the last look will wake another
  return nullptr;
}

}  // namespace weft
