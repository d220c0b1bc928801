// Every door ends here.
#pragma once

#include "shims/call/call.h"

namespace weft {

// A number that no system call has: the caller only wants to pass through the exit.
inline constexpr long kNoCall = -1;

// Runs the call's shim, and leaves its result in rax. Anything else is left to finish().
void dispatch(Call& call);

// The slow exit, on the side stack: finishes the call if it was put off, moves or preempts the
// fiber, and delivers signals.
void finish(Call& call);

}  // namespace weft
