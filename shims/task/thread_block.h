// Keeps the doors right as the program hands thread blocks around.
// core/base/anchor.h says what weft's word in a block is for.
#pragma once

#include "core/model/fiber.h"

namespace weft::thread_block {

// A new fiber is to start with this block. Returns the thread pointer with which weft will run it.
uintptr_t give(Fiber& child, uintptr_t block);

// The program is setting this fiber's thread pointer.
void move_to(uintptr_t block);

// This fiber is about to unmap the range. A thread may do that to its own block, and then exit.
void before_unmapping(Range range);

}  // namespace weft::thread_block
