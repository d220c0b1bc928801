#include "interpose/arch/x86_64/rewrite/stubs.h"

#include <atomic>

#include "core/base/hash.h"
#include "core/base/lasting.h"
#include "core/base/spin_lock.h"
#include "interpose/arch/x86_64/rewrite/arenas.h"

namespace weft::patch {
namespace {

// The stubs that are entered by a hop, hashed by the hop's address. Entries are added under the
// patcher's lock and never removed. The release store publishes to origin_of_hop().
using HopBucket = std::array<std::atomic<const Slot*>, 8>;
WEFT_LASTING std::array<HopBucket, 256> hops{};

bool note_hop(const Slot& stub) {
  for (std::atomic<const Slot*>& entry : bucket_for(hops, stub.hop)) {
    if (!entry.load(relaxed)) entry.store(&stub, release);
    if (entry.load(relaxed) == &stub) return true;
  }
  return false;
}

// 0 if there is no hop at `address`.
uintptr_t origin_of_hop(uintptr_t address) {
  for (const std::atomic<const Slot*>& entry : bucket_for(hops, address)) {
    const Slot* stub = entry.load(acquire);
    if (!stub) break;
    // After a dlclose, other code may have come to the same address.
    if (stub->hop == address && near_jump_target(address) == stub->address()) return stub->origin;
  }
  return 0;
}

SpinExit add_spin_exit(Code& code, const Plan& plan, uintptr_t gate) {
  constexpr size_t kLongestBranch = 8;
  uintptr_t resumes_at = plan.site;
  if (plan.spin == Spin::if_branch) {
    const Instruction branch = decode(plan.site, plan.site + kLongestBranch);
    code.add_branch(branch.condition ^ 1, branch.end());
    resumes_at = branch.target;
  }
  const SpinExit exit{code.range().end, resumes_at};
  code.add({0x48, 0x8d, 0x64, 0x24, 0x80});  // lea -128(%rsp), %rsp
  code.add({0xff, 0x35, 6, 0, 0, 0});        // push the first word below
  code.add({0xff, 0x25, 8, 0, 0, 0});        // jmp to the second
  code.add_value(resumes_at).add_value(gate);
  return exit;
}

Code assemble(const Slot& slot, const Plan& plan, uintptr_t gate, SpinExit& spin) {
  Code code(slot.address());
  for (uintptr_t address = plan.overwritten.begin; address < plan.site;) {
    const Instruction instruction = decode(address, plan.site);
    address = instruction.end();
    check(movable(instruction.kind) ||
              (instruction.kind == InstructionKind::conditional && address == plan.site),
          "patch: the code changed while it was being patched");
    code.add_copy(instruction);
  }
  if (plan.spin != Spin::none) {
    spin = add_spin_exit(code, plan, gate);
    return code;
  }
  code.add({0x4c, 0x8d, 0x1d}).add_offset_to(plan.site + kSyscallLength);  // lea rel32(%rip), %r11
  code.add({0x48, 0xb9}).add_value(gate);                                  // movabs $gate, %rcx
  code.add({0xff, 0xe1});                                                  // jmp *%rcx
  return code;
}

// A library that is loaded again mostly gets its old address, and then its old stubs too.
const Slot* reuse_stub(const Plan& plan, uintptr_t gate) {
  for (const Slot* slot = next_slot(nullptr); slot; slot = next_slot(slot)) {
    if (slot->origin != plan.overwritten.begin || slot->site != plan.site) continue;
    SpinExit spin;
    const Code code = assemble(*slot, plan, gate, spin);
    if (slot->hop == plan.hop.begin && code.reaches() &&
        std::equal(code.bytes().begin(), code.bytes().end(), slot->code.begin())) {
      return slot;
    }
  }
  return nullptr;
}

const Slot* make_stub(const Segment& segment, const Plan& plan, uintptr_t gate) {
  const Slot* slot = vacant_slot(segment);
  if (!slot) return nullptr;
  SpinExit spin;
  const Code code = assemble(*slot, plan, gate, spin);
  return fill_slot(code, plan.overwritten.begin, plan.site, plan.hop.begin, spin) ? slot : nullptr;
}

}  // namespace

uintptr_t stub_for(const Segment& segment, const Plan& plan, uintptr_t gate) {
  const Slot* stub = reuse_stub(plan, gate);
  if (!stub) stub = make_stub(segment, plan, gate);
  if (!stub || (stub->hop != 0 && !note_hop(*stub))) return 0;
  return stub->address();
}

bool unwind_spin_stub(Frame& at) {
  constexpr size_t kLeaSize = 5;
  const Slot* slot = slot_at(at.program_counter());
  if (slot == nullptr || slot->spin.begin == 0) return false;
  if (at.program_counter() < slot->spin.begin) return true;
  const uintptr_t push = slot->spin.begin + kLeaSize;
  if (at.program_counter() >= push) at.rsp += kRedZone;
  if (at.program_counter() > push) at.rsp += kReturnAddressSize;
  at.set_program_counter(slot->spin.resumes_at);
  return true;
}

uintptr_t address_outside_stubs(uintptr_t address) {
  if (const Slot* slot = slot_at(address)) {
    // A diverted function's first instructions are gone, so their copy stands for nothing else.
    if (slot->site == 0) return address;
    return std::min(slot->origin + (address - slot->address()), slot->site);
  }
  const uintptr_t origin = origin_of_hop(address);
  return origin != 0 ? origin : address;
}

}  // namespace weft::patch
