// The scheduler's face: starting it, and the ways in which a fiber gives up its M.
#pragma once

#include "core/model/machine.h"

namespace weft {

// Sets up `procs` Ps, the calling kernel thread's record and a fiber for the calling code, and
// starts the first worker. Returns null, or why not; then nothing visible has changed.
const char* prepare_scheduler(uint32_t procs);

// Returns as the main fiber, on a worker. The process's first kernel thread stays behind as sysmon.
void start_scheduler();

// The body of every kernel thread, by its role.
[[noreturn]] void run_machine(Machine& machine);

// A record for a new fiber, or null. The caller fills in `guest` and launches it.
Fiber* create_fiber();
// The fiber will call hooks.fiber_started on the stack below `stack_top`, with this FS.
void launch(Fiber& fiber, void* stack_top, uintptr_t thread_pointer);
// Undoes create_fiber().
void discard_fiber(Fiber& fiber);

// Lets other fibers run. False if none was waiting to.
bool yield();
// As yield(), for a fiber that might as well have waited: it lets no hog in, and does not become
// one.
void end_turn();
// As yield(), for a fiber that has used up its slice.
void preempt();
[[noreturn]] void exit_fiber();

// Leaves this M for its own context, which carries out `fate`.
void leave_machine(Fate fate);
// From the M's own context: runs the fiber until it comes back, and carries out its fate.
void run_fiber(Machine& machine, Fiber& fiber);

}  // namespace weft
