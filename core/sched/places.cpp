#include "core/sched/places.h"

#include <sys/resource.h>

#include <utility>

#include "core/config/settings.h"
#include "core/model/above.h"
#include "core/observe/stats.h"
#include "core/threads/sysmon_mailbox.h"

namespace weft::places {
namespace {

constexpr uint32_t kMostPlacedByChaos = 4;

struct alignas(64) State {
  uint32_t cpus = 0;
  std::atomic<bool> adapts{false};
  std::atomic<bool> wants_samples{false};
  std::atomic<uint32_t> placed{0};
  std::atomic<uint32_t> few{0};
  std::atomic<uint32_t> trials{0};
  // Until these times, no fiber may be placed; and none for waiting alone.
  std::atomic<Nanos> all_barred_until{0};
  std::atomic<Nanos> crowd_until{0};
  std::atomic<int32_t> savings{0};  // see saves_wake_ups()
  // Those with rivals are placed and judged together, as they may be waiting for each other.
  std::atomic<Nanos> rivals_until{0};
  std::atomic<Nanos> rivals_ignored_until{0};
  std::atomic<Nanos> rivals_balance{0};
  std::atomic<Nanos> rivals_period{0};  // for how long either of those stands
};
constinit State state;

unsigned weight_of(Cause cause) {
  switch (cause) {
    case Cause::sleeping_in_kernel: return tuning::kWeightOfKernelSleep;
    case Cause::has_rivals:
    case Cause::chaos: return Habits::kMostEvidence;
    default: return tuning::kWeightOfEvidence;
  }
}

// Written at most once a tick, as every poll of a busy server comes here.
void note_crowd(Nanos length) {
  const Nanos until = now() + length;
  if (until > state.crowd_until.load(relaxed) + tuning::kTick)
    state.crowd_until.store(until, relaxed);
}

// The Ps pay more for a wake-up than the kernel does, but those that come with it are free. They
// gain if a third are. Late polls also find batches, as when the machine stalls or workers are
// being started, so a long run of lone wake-ups outweighs a few of those.
bool saves_wake_ups(int32_t free, int32_t paid) {
  const int32_t before = state.savings.load(relaxed);
  const int32_t after =
      std::clamp(before + 2 * free - paid, -tuning::kMostLoneWakeUps, 2 * tuning::kSavingsOfCrowd);
  if (after != before) state.savings.store(after, relaxed);
  return after >= tuning::kSavingsOfCrowd;
}

// A bar that has run out is cleared, so that the next look needs no clock.
bool is_in_force(std::atomic<Nanos>& bar) {
  Nanos until = bar.load();
  return until != 0 && (now() < until || !bar.compare_exchange_strong(until, 0));
}

bool is_barred(Cause cause) {
  return is_in_force(state.all_barred_until) ||
         (cause == Cause::waiting_alone && is_in_force(state.crowd_until));
}

bool count_in(std::atomic<uint32_t>& count, uint32_t most) {
  uint32_t seen = count.load();
  while (seen < most && !count.compare_exchange_weak(seen, seen + 1)) {
  }
  return seen < most;
}

void ignore_rivals() {
  if (state.rivals_until.exchange(0) != 0) state.rivals_ignored_until = now() + state.rivals_period;
}

bool needs_to_be_few(Cause cause) {
  return cause == Cause::waiting_alone || cause == Cause::has_rivals;
}

bool take_room(Cause cause) {
  const uint32_t most =
      cause == Cause::chaos ? kMostPlacedByChaos : tuning::most_threads(state.cpus);
  if (!count_in(state.placed, most)) return false;
  if (!needs_to_be_few(cause) || count_in(state.few, tuning::most_of_a_few(state.cpus)))
    return true;
  --state.placed;
  // So many are a crowd, however they wake.
  cause == Cause::has_rivals ? ignore_rivals() : note_crowd(tuning::kSpareLifetime);
  return false;
}

// Only the Ps can tell whether the rivals are still there, so the stays end after a while in any
// case.
bool rivals_still_count(Nanos surplus) {
  const Nanos balance =
      std::min(state.rivals_balance.load(relaxed) + surplus, tuning::kReviewPeriod);
  state.rivals_balance.store(balance, relaxed);
  if (balance < 0) ignore_rivals();
  return is_in_force(state.rivals_until);
}

// Starts the next review. True if a kernel thread has served the fiber well since the last one.
bool review(Stay& stay) {
  rusage usage{};
  sys::call(SYS_getrusage, RUSAGE_THREAD, &usage);
  const Nanos cpu_time = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * kSecond +
                         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * kMicrosecond;
  const long waits = std::exchange(stay.waits, 0);
  const long sleeps = usage.ru_nvcsw - std::exchange(stay.sleeps_at_review, usage.ru_nvcsw);
  const Nanos computed = cpu_time - std::exchange(stay.cpu_time_at_review, cpu_time);
  if (stay.cause.load(relaxed) == Cause::has_rivals) {
    return rivals_still_count(computed - waits * tuning::kGlance);
  }
  return std::max(sleeps - waits, 0L) + computed / tuning::kLongTurn >= waits;
}

void ask_for_samples() {
  if (!state.wants_samples.load(relaxed) && !state.wants_samples.exchange(true)) sysmon::wake();
}

}  // namespace

void prepare(uint32_t cpus, bool adapts) {
  state.cpus = cpus;
  state.adapts = adapts;
}

void recall_all() { state.all_barred_until = now() + tuning::kSpareLifetime; }

bool adapts() { return state.adapts.load(relaxed); }

uint32_t room() { return tuning::most_threads(state.cpus) - state.placed.load(relaxed); }

bool any_placed() { return state.placed.load(relaxed) != 0; }

bool has_crowd() { return is_in_force(state.crowd_until); }

void add_evidence(Fiber& fiber, Cause cause) {
  if ((!adapts() && cause != Cause::chaos) || is_barred(cause)) return;
  fiber.habits.add_evidence(weight_of(cause));
  if (!fiber.habits.is_convincing()) return;
  fiber.for_placement.set_cause(cause);
  fiber.attend_to(kReconsider);
}

void note_wake_ups(const List<Fiber>& woken, bool came_free) {
  if (!adapts() || woken.empty()) return;
  int32_t count = 0;
  for (Fiber* fiber = woken.front(); fiber != nullptr && count < tuning::kCrowd;
       fiber = woken.after(*fiber)) {
    ++count;
  }
  const int32_t paid = came_free ? 0 : 1;
  if (saves_wake_ups(count - paid, paid)) {
    if (count == tuning::kCrowd) return note_crowd(tuning::kSampleInterval);
    if (came_free) return note_crowd(tuning::kSlice);
  }
  if (count == tuning::kCrowd || came_free) return;
  for (Fiber* fiber = woken.front(); fiber != nullptr; fiber = woken.after(*fiber)) {
    add_evidence(*fiber, Cause::waiting_alone);
  }
}

void note_run(Fiber& fiber, Nanos length, bool has_waited) {
  if (has_waited && length >= tuning::kLongTurn) {
    add_evidence(fiber, Cause::computing);
  } else if (length >= tuning::kWakeUpCost && is_in_force(state.rivals_until)) {
    add_evidence(fiber, Cause::has_rivals);
  }
}

void note_rivals() {
  if (is_in_force(state.rivals_ignored_until) || is_in_force(state.rivals_until)) return;
  state.rivals_period =
      std::clamp(2 * state.rivals_period, tuning::kLongestRivalry / 8, tuning::kLongestRivalry);
  state.rivals_balance.store(tuning::kSlice, relaxed);
  state.rivals_until = now() + state.rivals_period;
}

bool begin_stay(Machine& machine, Fiber& fiber) {
  WEFT_ASSERT(machine.role() == Role::worker && !machine.is_placed(),
              "a fiber is placed that has a kernel thread already");
  if (!fiber.habits.is_convincing()) return false;
  fiber.habits.forget_evidence();
  const Cause cause = fiber.for_placement.cause();
  if (cause < Cause::has_rivals && machine.random.below(fiber.for_placement.odds_against()) != 0) {
    return false;
  }
  if (is_barred(cause) || !above::may_be_placed(fiber) || !take_room(cause)) return false;
  stats::count_placement(cause, state.placed.load(relaxed));
  solo::take_part();
  Stay& stay = machine.stay;
  stay.is_over = false;
  stay.calls = 0;

  review(stay);
  stay.is_sampled.store(true, relaxed);
  stay.cause.store(cause);
  ask_for_samples();
  return true;
}

void end_stay(Machine& machine) {
  if (needs_to_be_few(machine.stay.cause.exchange(Cause::none))) --state.few;
  --state.placed;
  solo::stop_taking_part();
}

void note_wait_for_fibers(Machine& machine) {
  Stay& stay = machine.stay;
  if (++stay.waits != tuning::kWaitsPerReview) return;
  const bool has_paid = review(stay);
  if (stay.cause.load(relaxed) != Cause::has_rivals)
    machine.fiber()->for_placement.note_stay(has_paid);
  stay.is_over |= !has_paid;
}

void note_return_from_kernel(Machine& machine) {
  const Cause cause = machine.stay.cause.load(relaxed);
  if (cause == Cause::computing || cause == Cause::has_rivals) ask_for_samples();
  if (cause != Cause::waiting_alone || state.few.load(relaxed) < 2) return;
  const uint32_t trials = state.trials.load(relaxed);
  if (++machine.stay.calls < tuning::kCallsBeforeTrial << trials) return;
  state.trials.store(std::min<uint32_t>(trials + 1, tuning::kMostHalvings), relaxed);
  machine.stay.calls = 0;
  state.savings.store(tuning::kSavingsOfCrowd, relaxed);
  note_crowd(tuning::kSlice);
}

void note_serving(Machine& machine) {
  Stay& stay = machine.stay;
  stay.is_over |= stay.cause.load(relaxed) != Cause::has_rivals && is_barred(Cause::waiting_alone);
}

bool stay_is_over(Machine& machine) {
  Stay& stay = machine.stay;
  const Cause cause = stay.cause.load(relaxed);
  stay.is_over |= is_barred(cause) || (cause == Cause::has_rivals && state.rivals_until == 0) ||
                  !above::may_be_placed(*machine.fiber()) ||
                  (settings.chaos >= 0 && machine.random.below(8) == 0);
  return stay.is_over;
}

bool wants_samples() { return state.wants_samples.load(); }

void want_samples(bool wanted) { state.wants_samples.store(wanted); }

}  // namespace weft::places
