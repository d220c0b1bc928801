// The memory that stubs live in. It is executable, and is written as any code is.
// A slot is never changed or freed, as a fiber may have been stopped in it for any length of time.
#pragma once

#include "interpose/arch/x86_64/rewrite/code.h"
#include "interpose/objects/objects.h"

namespace weft::patch {

// Of a spin loop's stub: where its way to the gate begins, and where the program goes on after it.
struct SpinExit {
  uintptr_t begin = 0;
  uintptr_t resumes_at = 0;
};

struct alignas(64) Slot {
  std::array<uint8_t, Code::kCapacity> code;
  uintptr_t origin;  // the first instruction of the program that the code repeats
  uintptr_t site;    // the `syscall` that it ends in; 0 in the slots of a diverted function
  uintptr_t hop;     // the padding that jumps here, or 0
  SpinExit spin;

  uintptr_t address() const { return reinterpret_cast<uintptr_t>(this); }
};

// Sets up the first arena. False if a policy forbids making memory executable.
bool open_arenas();

// The filled slot that holds `address`, or null. Runs in signal handlers.
const Slot* slot_at(uintptr_t address);

// Visits every filled slot: the first for null, and null after the last. Runs there too.
const Slot* next_slot(const Slot* slot);

// The rest runs under the patcher's lock.

// The next free slot within reach of the segment. Null when there is no room.
const Slot* vacant_slot(const Segment& segment);

// Fills the slot that vacant_slot() returned, and that `code` was assembled for.
[[nodiscard]] bool fill_slot(const Code& code, uintptr_t origin, uintptr_t site = 0,
                             uintptr_t hop = 0, SpinExit spin = {});

}  // namespace weft::patch
