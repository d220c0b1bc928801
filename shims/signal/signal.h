// Signals, as the rest of weft sees them.
//
// Workers block nearly every signal, so one sent to the process stays in the kernel's queue, with
// its order, its timer overruns, and its visibility to signalfd and exec. The router offers it to a
// fiber that accepts it, which takes it from the kernel on its way out of weft. Signals between
// fibers never reach the kernel. The few that weft must catch are queued here.
#pragma once

#include "core/sched/blocking.h"
#include "shims/task/task.h"

namespace weft::signals {

// A system call raises these at its caller.
inline constexpr SignalSet kRaisedByCalls = bit_of(SIGPIPE) | bit_of(SIGXFSZ);

// Never blocked or ignored on an M that runs fibers. The first two are weft's own.
inline constexpr SignalSet kCaught = bit_of(SIGURG) | bit_of(SIGSYS) | kFaults | kRaisedByCalls;

// True if the exit has a signal to act on, so that a wait must end. Otherwise clears kSignal.
bool due(Fiber& fiber);

// Changes this fiber's mask.
void set_mask(Fiber& fiber, SignalSet mask);

// For ppoll and its kin: replaces the mask with the program's `set` of `size` bytes until the call
// leaves weft, and until after the handler if it returns a restart code. Does nothing for a null
// set. Returns 0 or minus an errno.
long mask_during_call(const SignalSet* set, size_t size);

// The kernel is going to aim `signal` at this fiber's thread, as for SIGEV_THREAD_ID. Binds the
// fiber and returns the real tid to name instead, or minus an errno.
long expect_from_kernel(Fiber& fiber, int signal);

// Makes a call on a terminal. Job control looks at the kernel thread's mask for SIGTTIN and
// SIGTTOU.
long call_on_terminal(const SystemCall& call, Pace pace);

// Finds takers for the process's pending signals.
void route();

}  // namespace weft::signals
