// Keeps weft's word of TLS true as the program hands thread blocks around.
// core/base/anchor.h says what the word is for.
#pragma once

#include "core/model/fiber.h"

namespace weft::thread_block {

// A new fiber is to start with this block. Returns the thread pointer with which weft will run it.
uintptr_t give(Fiber& child, uintptr_t block);

// Another thread or process is to run with this block beside the caller. So it must name no fiber.
void share(uintptr_t block);

// The program is setting this fiber's thread pointer. If the block names the fiber, the next door
// finds that out.
void move_to(uintptr_t block);

}  // namespace weft::thread_block
