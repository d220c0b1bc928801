#include "core/sched/steal_ledger.h"

#include <algorithm>

#include "core/config/settings.h"
#include "core/observe/cpu_time.h"

namespace weft::steal_ledger {
namespace {

// Only hints, so an update may be lost.
struct alignas(64) Ledger {
  std::atomic<Nanos> balance{0};
  std::atomic<Nanos> last_verdict{0};
};
constinit Ledger ledger;

// Past gains carry only so far.
constexpr Nanos kMostCredit = tuning::kTick;

void book(Nanos amount) {
  // While all goes well, nobody writes this line.
  const Nanos before = ledger.balance.load(relaxed);
  if (before == kMostCredit && amount >= 0 && ledger.last_verdict.load(relaxed) == 0) return;
  const Nanos balance = before + amount;
  ledger.balance.store(std::min(balance, kMostCredit), relaxed);
  // Only gains that go on make up for earlier verdicts.
  const Nanos surplus = std::max<Nanos>(balance - kMostCredit, 0);
  const Nanos relief = surplus * (tuning::kSampleInterval / tuning::kSlice);
  ledger.last_verdict.store(std::max<Nanos>(ledger.last_verdict.load(relaxed) - relief, 0),
                            relaxed);
}

void begin_split(Processor& processor, Processor& partner, Nanos time, Nanos cost) {
  Split& split = processor.split;
  const Machine* holder = processor.machine.load(relaxed);
  if (holder == nullptr) return;
  split.holder.store(holder, relaxed);
  split.cpu_time.store(cpu_time_of(*holder), relaxed);
  split.contentions.store(holder->contentions(), relaxed);
  split.partner.store(&partner, relaxed);
  split.cost.store(cost, relaxed);
  split.since.store(time, release);
}

Nanos cost_of_contention(const Split& split) {
  const uint64_t count = split.holder.load(relaxed)->contentions();
  return static_cast<Nanos>(count - split.contentions.load(relaxed)) * tuning::kMoveCost;
}

// On a busy machine, a P may have lasted only because its M was waiting for a core.
Nanos time_in_use(const Split& split, Nanos elapsed) {
  if (elapsed < tuning::kWakeUpCost) return elapsed;
  const Nanos used = cpu_time_of(*split.holder.load(relaxed)) - split.cpu_time.load(relaxed);
  return std::clamp<Nanos>(used, 0, elapsed);
}

}  // namespace

void note_wake_up() { book(-tuning::kWakeUpCost); }

void note_split(Processor& taker, Processor& other, uint32_t moved) {
  const Nanos time = now();
  const Nanos cost = moved * tuning::kMoveCost;
  const Nanos chain = std::min(time - other.split.alone_since.load(relaxed), tuning::kLongRun);
  begin_split(taker, other, time, cost);
  begin_split(other, taker, time, moved != 0 ? cost + chain : 0);
}

void judge_split(Processor& processor, Nanos lingered) {
  Split& own = processor.split;
  const Nanos since = own.since.exchange(0);
  if (since == 0) return;
  const Nanos time = now();
  Split& other = own.partner.load(relaxed)->split;
  // A partner that has split again since then is judged by that.
  const bool is_pair = other.since.load(acquire) == since;
  Nanos gain = time_in_use(own, std::max<Nanos>(time - lingered - since, 0));
  Nanos cost = own.cost.load(relaxed) + cost_of_contention(own);
  if (is_pair) {
    other.since.store(0, relaxed);
    other.alone_since.store(time, relaxed);
    gain = time_in_use(other, gain);
    cost += cost_of_contention(other);
  }
  book(std::clamp(gain - cost, -kMostCredit, kMostCredit));
}

bool is_losing(Processor& processor) {
  Split& own = processor.split;
  const Nanos since = own.since.load(acquire);
  if (since == 0 || settings.chaos >= 0) return false;
  const Nanos elapsed = now() - since;
  if (elapsed < tuning::kTick || 2 * cost_of_contention(own) < elapsed) return false;
  own.since.store(0, relaxed);
  book(-2 * kMostCredit);
  return true;
}

void note_gift(Machine& machine, Nanos cost) {
  machine.processor()->gift = {&machine, now() + tuning::kMoveCost + cost, machine.contentions()};
}

void judge_gift(Machine& machine) {
  Gift& gift = machine.processor()->gift;
  if (std::exchange(gift.taker, nullptr) != &machine) return;
  const auto contentions = static_cast<Nanos>(machine.contentions() - gift.contentions);
  book(std::clamp(now() - gift.pays_from - contentions * tuning::kMoveCost, -kMostCredit,
                  kMostCredit));
}

bool is_in_debt() { return settings.chaos < 0 && ledger.balance.load(relaxed) <= -tuning::kGlance; }

Nanos take_verdict() {
  if (settings.chaos >= 0) return this_machine().random.below(64) == 0 ? tuning::kGlance : 0;
  if (!is_in_debt()) return 0;
  ledger.balance.store(0, relaxed);
  const Nanos verdict =
      std::clamp(ledger.last_verdict.load(relaxed) * 3 / 2, tuning::kTick, tuning::kSampleInterval);
  ledger.last_verdict.store(verdict, relaxed);
  return verdict;
}

}  // namespace weft::steal_ledger
