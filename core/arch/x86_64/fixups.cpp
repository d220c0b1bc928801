#include "core/arch/x86_64/fixups.h"

#include <span>

namespace weft {

// Each offset is from its own address.
struct Fixup {
  int32_t instruction;
  int32_t landing;
};

// The linker defines these for a table that has rows.
#define BOUND(name, symbol) \
  [[gnu::weak, gnu::visibility("hidden")]] extern const Fixup name[] asm(symbol)
BOUND(first_fault, "__start_" WEFT_FAULT_TABLE);
BOUND(end_of_faults, "__stop_" WEFT_FAULT_TABLE);
BOUND(first_move, "__start_" WEFT_MOVE_TABLE);
BOUND(end_of_moves, "__stop_" WEFT_MOVE_TABLE);
#undef BOUND

namespace {

uintptr_t resolve(const int32_t& offset) { return reinterpret_cast<uintptr_t>(&offset) + offset; }

uintptr_t look_up(std::span<const Fixup> table, uintptr_t address, uintptr_t otherwise) {
  for (const Fixup& fixup : table) {
    if (resolve(fixup.instruction) == address) return resolve(fixup.landing);
  }
  return otherwise;
}

}  // namespace

uintptr_t landing_after_fault(uintptr_t address) {
  return look_up({first_fault, end_of_faults}, address, 0);
}

uintptr_t landing_after_move(uintptr_t address) {
  return look_up({first_move, end_of_moves}, address, address);
}

}  // namespace weft
