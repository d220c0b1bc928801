// An instruction starts among any fifteen bytes of code. So where the decodings from fifteen
// neighbouring bytes have all met or failed, what is left is the true one. Data among the code
// could still mislead them all. So the lead-up begins only at an instruction that data hardly ever
// looks like, and never passes one after which data may lie.
#include "interpose/arch/x86_64/rewrite/unlisted_code.h"

#include <algorithm>

#include "core/arch/x86_64/frame.h"
#include "interpose/arch/x86_64/rewrite/decoder.h"

namespace weft::patch {
namespace {

constexpr size_t kLookBack = 192;

// `end` if they have not met by then.
uintptr_t where_decodings_meet(uintptr_t address, uintptr_t end) {
  // One bit for each decoding, by how far ahead its next instruction starts.
  for (uint32_t starts = (1U << kLongestInstruction) - 1; address < end; ++address, starts >>= 1) {
    if (starts == 1) break;
    if ((starts & 1) != 0) starts |= 1U << decode(address, end).length;
  }
  return address;
}

// Such as the `mov` that gives a call its number.
bool loads_small_constant(const Instruction& instruction) {
  constexpr uint8_t kMoveToRegister = 0xb8;
  return (peek<uint8_t>(instruction.address) & ~7) == kMoveToRegister &&
         peek<uint32_t>(instruction.address + 1) <= UINT16_MAX;
}

}  // namespace

Range lead_up_to(Range code, uintptr_t site) {
  const uintptr_t end = site + kSyscallLength;
  Range lead_up;
  uintptr_t address = where_decodings_meet(site - std::min(kLookBack, site - code.begin), end);
  while (address < site) {
    const Instruction instruction = decode(address, site);
    if (instruction.kind == InstructionKind::invalid) return {};
    if (!movable(instruction.kind) && instruction.kind != InstructionKind::conditional) {
      lead_up = {};
    } else if (lead_up.empty() && loads_small_constant(instruction)) {
      lead_up = {address, end};
    }
    address = instruction.end();
  }
  return lead_up;
}

}  // namespace weft::patch
