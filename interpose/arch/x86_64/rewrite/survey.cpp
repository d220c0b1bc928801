#include "interpose/arch/x86_64/rewrite/survey.h"

#include <algorithm>
#include <utility>

#include "interpose/arch/x86_64/rewrite/code.h"

namespace weft::patch {
namespace {

// These bound the time that a patch takes. Neighbours only add padding to choose from.
constexpr size_t kLargestFunction = 256 << 10;
constexpr size_t kLargestNeighbour = 16 << 10;

bool is_filler(InstructionKind kind) {
  return kind == InstructionKind::nop || kind == InstructionKind::breakpoint;
}

// Whether the function at `entry` has no way out but its calls. A compiler ends a function with a
// call only if that one never returns either.
bool never_returns(const Functions& functions, uintptr_t entry) {
  const std::optional<size_t> index = functions.index_of(entry);
  const Range function = index ? functions[*index] : Range{};
  if (function.begin != entry || function.size() > kLargestNeighbour) return false;
  Instruction last{.address = entry};
  while (last.end() < function.end) {
    last = decode(last.end(), function.end);
    if (last.kind == InstructionKind::call) continue;
    const bool stays =
        last.branches_directly() ? function.contains(last.target) : falls_through(last.kind);
    if (last.kind == InstructionKind::invalid || !stays) return false;
  }
  return last.kind == InstructionKind::call || last.kind == InstructionKind::jump;
}

}  // namespace

Survey::Survey(const Segment& segment, uintptr_t address)
    : functions_(segment), code_(segment.code), window_{address - kRadius, address + kRadius} {
  const std::optional<size_t> own = functions_.index_of(address);
  if (!own) return;
  is_listed_ = true;
  findings_ = add_function(functions_[*own], kLargestFunction);
  if (!findings_.decoded) return;
  function_ = functions_[*own];
  to_surround_ = own;
}

void Survey::add_surroundings() {
  const std::optional<size_t> own = std::exchange(to_surround_, std::nullopt);
  if (!own) return;
  add_neighbours(*own);
  mark_final_calls();
}

// The rest of their function is unknown, and may use any register.
void Survey::add_unlisted(Range instructions) {
  if (instructions.empty() || !add_function(instructions, kRadius).decoded) return;
  function_ = instructions;
  findings_.beyond_sse = true;
}

void Survey::add_neighbours(size_t own) {
  for (size_t index = own; index > 0 && functions_[index].begin > window_.begin; --index) {
    const Range before = functions_[index - 1];
    if (before.end <= window_.begin || before.end > functions_[index].begin) break;
    add_function(before, kLargestNeighbour);
    add_gap({before.end, functions_[index].begin});
  }
  for (size_t index = own; index + 1 < functions_.size(); ++index) {
    const Range after = functions_[index + 1];
    if (after.begin >= window_.end || after.begin < functions_[index].end) break;
    add_function(after, kLargestNeighbour);
    add_gap({functions_[index].end, after.begin});
  }
}

// In glibc's barrier and condition variable, the only padding in reach follows a fatal error.
void Survey::mark_final_calls() {
  for (uintptr_t address = window_.begin; address < window_.end; ++address) {
    Cell& cell = cells_[address - window_.begin];
    if (cell.kind != InstructionKind::call || !(*this)[address + cell.length].filler) continue;
    const Instruction call = decode(address, code_.end);
    if (call.branches_directly() && never_returns(functions_, call.target))
      cell.kind = InstructionKind::leave;
  }
}

bool Survey::has_target_in(Range range) const {
  for (uintptr_t address = range.begin; address < range.end; ++address) {
    if ((*this)[address].target) return true;
  }
  return false;
}

Survey::Findings Survey::add_function(Range function, size_t size_limit) {
  if (window_.contains(function.begin)) cells_[function.begin - window_.begin].entry = true;
  Findings findings{.decoded = function.size() <= size_limit};
  bool has_table = false;
  InstructionKind previous = InstructionKind::plain;
  for (uintptr_t address = function.begin; findings.decoded && address < function.end;) {
    Instruction instruction = decode(address, function.end);
    // What follows a patch is alive: a fiber may have been preempted there.
    if (is_earlier_patch(instruction)) instruction.kind = InstructionKind::fixed;
    // Amid running code, an int3 is a debugger's and hides the first byte of an instruction.
    const bool hidden =
        instruction.kind == InstructionKind::breakpoint &&
        (previous == InstructionKind::plain || previous == InstructionKind::conditional ||
         previous == InstructionKind::landing);
    findings.decoded = instruction.kind != InstructionKind::invalid && !hidden;
    findings.beyond_sse |= instruction.beyond_sse;
    findings.loops_to_entry |= instruction.branches_directly() &&
                               instruction.target == function.begin &&
                               instruction.kind != InstructionKind::call;
    has_table |= instruction.kind == InstructionKind::table_jump;
    add_instruction(instruction);
    previous = instruction.kind;
    address = instruction.end();
  }
  for (Cell& cell : cells_in(function)) {
    if (has_table || !findings.decoded) cell.filler = false;
    if (!findings.decoded) cell.kind = InstructionKind::invalid;
  }
  return findings;
}

// A gap may also hold data, or code without unwind information. Only its leading filler is noted.
void Survey::add_gap(Range gap) {
  for (uintptr_t address = gap.begin; address < gap.end;) {
    const Instruction instruction = decode(address, gap.end);
    if (!is_filler(instruction.kind)) return;
    add_instruction(instruction);
    address = instruction.end();
  }
}

void Survey::add_instruction(const Instruction& instruction) {
  if (instruction.branches_directly() && window_.contains(instruction.target)) {
    cells_[instruction.target - window_.begin].target = true;
  }
  if (!window_.contains(instruction.address)) return;
  Cell& cell = cells_[instruction.address - window_.begin];
  cell.kind = instruction.kind;
  cell.length = instruction.length;
  cell.filler = is_filler(instruction.kind);
}

// Only a patch jumps out of its segment, either at once or by way of a hop.
bool Survey::is_earlier_patch(const Instruction& instruction) const {
  if (instruction.kind != InstructionKind::jump) return false;
  if (!code_.contains({instruction.target, instruction.target + kNearJumpSize})) return true;
  if (instruction.length != kShortJumpSize) return false;
  const uintptr_t onward = near_jump_target(instruction.target);
  return onward != 0 && !code_.contains(onward);
}

std::span<Survey::Cell> Survey::cells_in(Range range) {
  const uintptr_t begin = std::clamp(range.begin, window_.begin, window_.end);
  const uintptr_t end = std::clamp(range.end, window_.begin, window_.end);
  return {cells_.data() + (begin - window_.begin), end - begin};
}

}  // namespace weft::patch
