// Tables that tell weft's signal handler where interrupted code is to go on.
#pragma once

#include <cstdint>

namespace weft {

// Assembly that adds a row to one of the tables.
#define WEFT_FIXUP(table, instruction, landing) \
  ".pushsection " table                         \
  ", \"a?\"\n"                                  \
  ".balign 4\n"                                 \
  ".long " instruction " - ., " landing         \
  " - .\n"                                      \
  ".popsection\n"

// Where to go on after a fault at `address`, or 0 if weft did not expect one there.
#define WEFT_FAULT_TABLE "weft_faults"
uintptr_t landing_after_fault(uintptr_t address);

// Where a fiber that was stopped at `address` must go on if it may have moved to another M.
#define WEFT_MOVE_TABLE "weft_moves"
uintptr_t landing_after_move(uintptr_t address);

}  // namespace weft
