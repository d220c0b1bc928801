#include "shims/call/user_memory.h"

#include <span>

namespace weft {
namespace {

// Each offset is from its own address.
struct Fixup {
  int32_t instruction;
  int32_t landing;
};

uintptr_t resolve(const int32_t& offset) { return reinterpret_cast<uintptr_t>(&offset) + offset; }

}  // namespace

[[gnu::visibility("hidden")]] extern const int32_t first_fixup asm("__start_weft_fixups");
[[gnu::visibility("hidden")]] extern const int32_t end_of_fixups asm("__stop_weft_fixups");

uintptr_t fixup_for(uintptr_t address) {
  for (const Fixup& fixup : std::span(reinterpret_cast<const Fixup*>(&first_fixup),
                                      reinterpret_cast<const Fixup*>(&end_of_fixups))) {
    if (resolve(fixup.instruction) == address) return resolve(fixup.landing);
  }
  return 0;
}

}  // namespace weft
