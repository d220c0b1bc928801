// Since one whole instruction is replaced by a jump that means the same, a branch that the survey
// cannot see does no harm: at worst it arrives after the patch, and traps. Only padding needs
// proof. Rejected: overwriting the `syscall` and its successor, where a preempted fiber may resume.
#include "interpose/arch/x86_64/rewrite/plan.h"

#include "interpose/arch/x86_64/rewrite/code.h"
#include "interpose/arch/x86_64/rewrite/survey.h"
#include "interpose/arch/x86_64/rewrite/unlisted_code.h"
#include "interpose/arch/x86_64/rewrite/write.h"

namespace weft::patch {
namespace {

constexpr uint16_t kSyscall = 0x050f;
constexpr size_t kLongestLoop = 128;
constexpr size_t kLeastAlignment = 8;  // of a branch target that a compiler pads for

// The known instruction that ends at `end`, or an empty range.
Range instruction_before(const Survey& survey, uintptr_t end) {
  for (size_t length = 1; length <= kLongestInstruction; ++length) {
    const Survey::Cell cell = survey[end - length];
    if (cell.kind != InstructionKind::invalid && cell.length == length) return {end - length, end};
  }
  return {};
}

// Whether a known path leads to `address`. What follows a jump may also be data.
bool is_reached(const Survey& survey, uintptr_t address) {
  while (!survey[address].target && !survey[address].entry) {
    const Range before = instruction_before(survey, address);
    if (before.empty() || !falls_through(survey[before.begin].kind)) return false;
    address = before.begin;
  }
  return true;
}

// Where the instructions start that a stub could repeat. A branch is longer there, so only the last
// may be one: the others must keep their offsets.
uintptr_t start_of_run(const Survey& survey, uintptr_t site) {
  uintptr_t start = site;
  uintptr_t first_target = survey[site].target ? site : 0;
  while (start != survey.function().begin) {
    const Range before = instruction_before(survey, start);
    const InstructionKind kind = survey[before.begin].kind;
    if (!movable(kind) && !(kind == InstructionKind::conditional && start == site)) break;
    if (site - before.begin > kLongestRun) break;
    if (survey.has_target_in({before.begin + 1, before.end})) break;
    start = before.begin;
    if (survey[start].target) first_target = start;
  }
  // The site does run. If no known branch explains that, a jump table or a cold part leads here.
  return first_target == 0 || is_reached(survey, start) ? start : first_target;
}

// The filler that follows the instruction at `address`, if nothing can run it: that instruction
// does not fall through, no branch arrives, and what comes next explains why it is there.
Range padding_after(const Survey& survey, uintptr_t address) {
  const Survey::Cell last = survey[address];
  if (last.kind == InstructionKind::invalid || falls_through(last.kind)) return {};
  Range padding{address + last.length, address + last.length};
  Survey::Cell next = survey[padding.end];
  while (next.filler && !next.target && !next.entry) {
    padding.end += next.length;
    next = survey[padding.end];
  }
  const bool explained = next.entry || (next.target && padding.end % kLeastAlignment == 0);
  return explained && !survey.has_target_in(padding) ? padding : Range{};
}

// Whole filler instructions with room for a `jmp rel32`, that a `jmp rel8` at `from` can reach.
// Padding between functions is the better proved, so it comes first.
Range find_hop(Survey& survey, uintptr_t from) {
  survey.add_surroundings();
  const Range reach{from + kShortJumpSize + INT8_MIN, from + kShortJumpSize + INT8_MAX + 1};
  Range found;
  for (uintptr_t address = survey.window().begin; address < reach.end; ++address) {
    const Range padding = padding_after(survey, address);
    if (padding.size() < kNearJumpSize || !reach.contains(padding.begin)) continue;
    Range hop{padding.begin, padding.begin};
    while (hop.size() < kNearJumpSize) hop.end += survey[hop.end].length;
    if (survey[padding.end].entry) return hop;
    if (found.empty()) found = hop;
  }
  return found;
}

// The nearest instruction in `block` that holds a near jump, or else the nearest with a hop. One
// that cannot always be replaced is the last resort.
std::optional<Plan> plan_in(Survey& survey, Range block, uintptr_t site) {
  std::optional<Plan> last_resort;
  for (const bool by_hop : {false, true}) {
    for (uintptr_t end = block.end; end > block.begin;) {
      const Range candidate = instruction_before(survey, end);
      end = candidate.begin;
      if (candidate.size() < (by_hop ? kShortJumpSize : kNearJumpSize)) continue;
      const Range hop = by_hop ? find_hop(survey, candidate.begin) : Range{};
      if (by_hop && hop.empty()) continue;
      const Plan plan{site, candidate, hop, Spin::none, survey.function_goes_beyond_sse()};
      if (can_always_replace(candidate.begin)) return plan;
      if (!last_resort) last_resort = plan;
    }
  }
  return last_resort;
}

// Any instruction will do that no path reaches without passing the `pause` too.
std::optional<Plan> plan_beside_pause(Survey& survey, uintptr_t pause) {
  Range block{pause, pause + sizeof kPause};
  const auto may_join = [&](uintptr_t address) {
    return movable(survey[address].kind) && survey.function().contains(address) &&
           block.size() < kLongestRun;
  };
  while (!survey[block.end].target && may_join(block.end)) block.end += survey[block.end].length;
  while (!survey[block.begin].target && may_join(instruction_before(survey, block.begin).begin)) {
    block.begin = instruction_before(survey, block.begin).begin;
  }
  if (survey.has_target_in({block.begin + 1, block.end})) return std::nullopt;
  std::optional<Plan> plan = plan_in(survey, block, 0);
  if (!plan) return plan;
  plan->site = plan->overwritten.end;
  plan->spin = Spin::always;
  return plan;
}

// The branch that closes the short loop in which `address` lies, or 0.
uintptr_t find_back_edge(const Survey& survey, uintptr_t address) {
  for (uintptr_t at = address; at < address + kLongestLoop; at += survey[at].length) {
    const InstructionKind kind = survey[at].kind;
    if (movable(kind)) continue;
    if (kind != InstructionKind::conditional && kind != InstructionKind::jump) break;
    const uintptr_t target = decode(at, survey.function().end).target;
    if (target <= address && at - target <= kLongestLoop) return at;
    if (kind == InstructionKind::jump) break;
  }
  return 0;
}

// A compiler often enters a loop at its test, so only the branch back says that it goes round.
std::optional<Plan> plan_at_back_edge(Survey& survey, uintptr_t address) {
  constexpr size_t kLongestTest = 32;  // what a stub has room for
  const uintptr_t branch = find_back_edge(survey, address);
  if (branch == 0) return std::nullopt;
  Range test{branch, branch};
  for (;;) {
    const Range before = instruction_before(survey, test.begin);
    if (survey[test.begin].target || before.empty() || !movable(survey[before.begin].kind) ||
        branch - before.begin > kLongestTest ||
        survey.has_target_in({before.begin + 1, before.end})) {
      break;
    }
    test.begin = before.begin;
  }
  std::optional<Plan> plan = plan_in(survey, test, branch);
  if (plan)
    plan->spin = survey[branch].kind == InstructionKind::jump ? Spin::always : Spin::if_branch;
  return plan;
}

}  // namespace

// It goes once round the loop. A survey would take too long for each sight.
bool loop_counts_in_memory(const Segment& segment, uintptr_t address) {
  const Range nearby{std::max(address - kLongestLoop, segment.code.begin),
                     std::min(address + kLongestLoop, segment.code.end)};
  bool counts = false;
  bool has_gone_back = false;
  for (uintptr_t at = address; nearby.contains(at);) {
    const Instruction instruction = decode(at, segment.code.end);
    const InstructionKind kind = instruction.kind;
    const bool branches = kind == InstructionKind::conditional || kind == InstructionKind::jump;
    const bool goes_back = branches && !has_gone_back && instruction.target <= address;
    if (!goes_back && !movable(kind) && kind != InstructionKind::conditional) break;
    counts |= instruction.counts_in_memory;
    has_gone_back |= goes_back;
    at = goes_back ? instruction.target : instruction.end();
    if (at == address) return counts;
  }
  return false;
}

std::optional<Plan> plan_spin(const Segment& segment, uintptr_t address) {
  Survey survey(segment, address);
  if (survey.function().empty()) return std::nullopt;
  const bool is_pause =
      survey[address].length == sizeof kPause && peek<uint16_t>(address) == kPause;
  const std::optional<Plan> plan = is_pause ? plan_beside_pause(survey, address) : std::nullopt;
  return plan ? plan : plan_at_back_edge(survey, address);
}

std::optional<Plan> plan_site(const Segment& segment, uintptr_t site) {
  if (!segment.code.contains({site, site + kSyscallLength}) || peek<uint16_t>(site) != kSyscall) {
    return std::nullopt;
  }
  // The function of the byte before: glibc's clone ends its unwind information at the `syscall`.
  Survey survey(segment, site - 1);
  if (!survey.is_listed()) survey.add_unlisted(lead_up_to(segment.code, site));
  if (survey.function().empty()) return std::nullopt;

  // What lies before a target may follow a call that never returns.
  if (survey.has_target_in({start_of_run(survey, site) + 1, site + 1})) survey.add_surroundings();
  // Paths that join after the patch miss it. So take the blocks between targets, last one first.
  const uintptr_t start = start_of_run(survey, site);
  for (uintptr_t end = site; end > start;) {
    uintptr_t begin = end - 1;
    while (begin > start && !survey[begin].target) --begin;
    if (const auto plan = plan_in(survey, {begin, end}, site)) return plan;
    end = begin;
  }
  return std::nullopt;
}

}  // namespace weft::patch
