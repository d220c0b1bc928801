// A system call that a thread makes by itself, on its way back to the program.
#pragma once

#include "core/arch/x86_64/frame.h"

namespace weft {

// Makes `frame` run `call`, and then go on at `afterwards` with the argument registers that it has
// now. If `done` is not 0, the result is that plus what the call has transferred. It takes 64 bytes
// of the stack, below the red zone; if they cannot be written, nothing changes.
void make_detour(Frame& frame, const SystemCall& call, long done, uintptr_t afterwards);

}  // namespace weft
