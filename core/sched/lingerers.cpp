#include "core/sched/lingerers.h"

#include <bit>

namespace weft::lingerers {
namespace {

// A bit for each P, and a cache line for each group of neighbours.
struct alignas(64) Group {
  std::atomic<uint32_t> members{0};
};
constexpr size_t kGroupSize = 32;
constinit std::array<Group, Processors::kMost / kGroupSize> groups;

struct alignas(64) Crowd {
  std::atomic<Nanos> remembered_until{0};
  std::atomic<uint32_t> steps{0};  // in a tree that would wake it: two wake-ups for each level
};
constinit Crowd crowd;

Group& group_of(const Processor& processor) {
  return groups[processors.index_of(processor) / kGroupSize];
}
uint32_t bit_of(const Processor& processor) {
  return 1U << processors.index_of(processor) % kGroupSize;
}

uint32_t first_few_of(uint32_t members) {
  uint32_t rest = members;
  for (uint32_t count = 0; count < tuning::kFewProcessors; ++count) rest &= rest - 1;
  return members & ~rest;
}

bool give_to_candidate(Candidates& candidates, size_t own_index, Fiber& fiber) {
  while (candidates.untried != 0) {
    // From the giver's own place on, so that two givers seldom try the same.
    const int from = static_cast<int>(own_index % kGroupSize);
    const size_t place =
        (from + std::countr_zero(std::rotr(candidates.untried, from))) % kGroupSize;
    candidates.untried &= ~(1U << place);
    if (processors[candidates.group * kGroupSize + place].inbox.give(fiber)) return true;
  }
  return false;
}

}  // namespace

Nanos patience() {
  const bool is_recent = now() < crowd.remembered_until.load(relaxed);
  return (is_recent ? crowd.steps.load(relaxed) : 1) * tuning::kWakeUpCost;
}

void note_crowd(uint32_t size) {
  crowd.steps.store(2 * std::bit_width(std::min<size_t>(size, processors.configured()) / 2),
                    relaxed);
  crowd.remembered_until.store(now() + tuning::kTick, relaxed);
}

void join(Processor& processor) {
  processor.inbox.open();
  group_of(processor).members.fetch_or(bit_of(processor), release);
}

Fiber* leave(Processor& processor) {
  Fiber* gift = processor.inbox.close();
  group_of(processor).members.fetch_and(~bit_of(processor), relaxed);
  return gift;
}

size_t share_to_watch(const Processor& member) {
  const uint32_t lookers = first_few_of(group_of(member).members.load(relaxed));
  return (lookers & bit_of(member)) != 0 ? kGroupSize / std::popcount(lookers) : 0;
}

// A group's line changes all the time, so the giver uses up a copy before it looks again.
bool give(Fiber& fiber) {
  Machine& machine = this_machine();
  Candidates& candidates = machine.candidates;
  const size_t own = machine.processor() != nullptr ? processors.index_of(*machine.processor()) : 0;
  if (give_to_candidate(candidates, own, fiber)) return true;
  const size_t count = (processors.size() + kGroupSize - 1) / kGroupSize;
  for (size_t distance = 0; distance < count; ++distance) {
    const auto group = static_cast<uint32_t>((own / kGroupSize + distance) % count);
    for (uint32_t members = groups[group].members.load(acquire); members != 0;) {
      candidates = {group, first_few_of(members)};
      members &= ~candidates.untried;
      if (give_to_candidate(candidates, own, fiber)) return true;
    }
  }
  return false;
}

void give(List<Fiber>& woken) {
  while (Fiber* fiber = woken.pop_front()) {
    if (!give(*fiber)) return woken.push_front(*fiber);
  }
}

}  // namespace weft::lingerers
