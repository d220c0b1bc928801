// Every door ends here.
#pragma once

#include "shims/call/call.h"

namespace weft {

// A number that no system call has: the caller only wants to pass through the exit.
inline constexpr long kNoCall = -1;
// The one with which a patched spin loop lets other fibers run. It fails, as the kernel's would.
inline constexpr long kSpinCall = -2;

// On the side stack: runs the call's shim, and leaves its result in the frame. Anything else is
// left to finish().
void dispatch(Call& call);

// The same on the program's own stack: see Entry::begin(). Puts off all but the calls with which
// glibc starts and ends a thread.
void dispatch_at_base(Call& call);

// The slow exit's first step: sysmon may have taken the P while the program's code ran.
void regain_revoked_processor();

// The rest of it, on the side stack: makes the call if it was put off, moves or preempts the fiber,
// and delivers signals.
void finish(Call& call);

// The address of the `pause` at which a signal has found the program, or 0.
uintptr_t find_pause(const Frame& at);

}  // namespace weft
