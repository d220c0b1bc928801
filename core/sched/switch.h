// The ways in which a fiber starts, gives up its M, and ends. No lock may be held at any of them.
//
// A switch goes straight to the next fiber if the P's own queue has one and no chore is due, and
// otherwise to the M's own context: see worker.h. Whichever comes next finishes the departure, as
// only then is the old fiber's context saved.
#pragma once

#include "core/model/machine.h"

namespace weft {

// A record for a new fiber, or null. The caller fills it in and launches it.
Fiber* create_fiber();
// The fiber will call above::fiber_started() on the stack below `stack_top`. The thread pointer
// must lead to its anchor.
void launch(Fiber& fiber, void* stack_top, uintptr_t thread_pointer);
// Undoes create_fiber().
void discard_fiber(Fiber& fiber);

// Suspends this fiber until it is notified or the deadline comes. May return early, and on another
// M. `object` is what it waits for, for dumps.
void park(Fiber& fiber, WaitReason reason, const void* object, Deadline deadline);
inline void park(WaitReason reason, const void* object = nullptr, Deadline deadline = {}) {
  park(this_fiber(), reason, object, deadline);
}

// Lets other fibers run. False if none was waiting to.
bool yield();
// The same, for a spin loop that is known as one.
void yield_in_spin();
// Lets the fiber that it has just woken run first.
void give_way();
// Whom a read or write is with.
enum class Partner : uint8_t { fiber, same_client, other_client };
// Each is part of the P's turn. So a fiber that never has to wait still lets others run: after a
// write, as its partner then has something to do.
void pay_for_read(Partner partner);
void pay_for_write(Partner partner);
// As yield(), for a fiber that has used up its slice.
void preempt();
[[noreturn]] void exit_fiber();

// Ends the stay of a placed fiber. May return on another M.
void return_to_processors();

// Leaves this M for its own context.
void leave_machine(Departure why);

// For the M's own context.

// Runs the fiber, and those that it switches to, until one comes back.
void run_fiber(Machine& machine, Fiber& fiber);
// The first thing to do when a fiber has come back; `from` is its context.
void take_over(Machine& machine, void* from);

}  // namespace weft
