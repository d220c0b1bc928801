// One slot holds both halves:
//      0  jmp *0(%rip); <replacement>     the replacement may be out of the function's reach
//     14  <the moved instructions>; jmp <the rest of the function>
#include "interpose/arch/x86_64/rewrite/divert.h"

#include "interpose/arch/x86_64/rewrite/arenas.h"
#include "interpose/arch/x86_64/rewrite/survey.h"
#include "interpose/arch/x86_64/rewrite/write.h"

namespace weft::patch {
namespace {

constexpr size_t kTrampolineOffset = 14;

// The whole instructions that the jump will cover. Empty if a branch may arrive among them.
Range prologue_of(const Survey& survey, uintptr_t entry) {
  const uintptr_t begin =
      entry + (survey[entry].kind == InstructionKind::landing ? survey[entry].length : 0);
  Range prologue{begin, begin};
  while (prologue.size() < kNearJumpSize) {
    const Survey::Cell cell = survey[prologue.end];
    if (!survey.function().contains(prologue.end)) return {};
    prologue.end += cell.length;
    // What follows a jump is reached in some way that cannot be seen here.
    const bool last_jump = cell.kind == InstructionKind::jump && prologue.size() >= kNearJumpSize;
    if (!movable(cell.kind) && cell.kind != InstructionKind::conditional && !last_jump) return {};
  }
  // Other functions call the entry, and are meant to be diverted. A loop of its own is not.
  const bool entered_late = survey.has_target_in({entry + 1, prologue.end});
  return entered_late || survey.function_loops_to_entry() ? Range{} : prologue;
}

Code assemble(const Slot& slot, Range prologue, uintptr_t replacement) {
  Code code(slot.address());
  code.add({0xff, 0x25, 0, 0, 0, 0}).add_value(replacement);
  for (uintptr_t address = prologue.begin; address < prologue.end;) {
    const Instruction instruction = decode(address, prologue.end);
    code.add_copy(instruction);
    address = instruction.end();
  }
  code.add({kNearJump}).add_offset_to(prologue.end);
  return code;
}

}  // namespace

uintptr_t find_trampoline(uintptr_t entry) {
  for (const Slot* slot = next_slot(nullptr); slot; slot = next_slot(slot)) {
    if (slot->site == 0 && slot->origin == entry) return slot->address() + kTrampolineOffset;
  }
  return 0;
}

uintptr_t divert_function(uintptr_t entry, uintptr_t replacement) {
  const std::optional<Segment> segment = find_segment(entry);
  if (!segment) return 0;
  Survey survey(*segment, entry);
  survey.add_surroundings();
  if (survey.function().begin != entry) return 0;
  const Range prologue = prologue_of(survey, entry);
  if (prologue.empty()) return 0;
  const Slot* slot = vacant_slot(*segment);
  if (!slot) return 0;

  const Writer writer(segment->code, prologue);
  if (!writer || !fill_slot(assemble(*slot, prologue, replacement), entry) ||
      !writer.write_idle(Code::jump_over(prologue, slot->address()))) {
    return 0;
  }
  return slot->address() + kTrampolineOffset;
}

}  // namespace weft::patch
