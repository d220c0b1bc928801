// A fiber's home is a kernel thread of its own, which lives exactly as long as the fiber. It holds
// what Linux keeps per thread and weft cannot: a real tid, child processes, a seccomp filter.
// The main fiber's home is the process's first thread, from activation on.
//
// `kinds` are those of KernelThread::kernel_state(). core/sched/binding.h moves fibers.
#pragma once

#include "core/model/machine.h"

namespace weft::homes {

// Gives the fiber a home if it has none, and notes that this has state of these kinds. Null if the
// kernel refuses a thread, or the fiber has ended.
Machine* ensure(Fiber& fiber, uint32_t kinds = 0);

// The same, and marks the fiber as bound.
struct Bound {
  Machine* home = nullptr;
  bool is_new = false;
};
Bound mark_bound(Fiber& fiber, uint32_t kinds);

// For the fiber itself, at home, whose state of the `restored` kinds is the process's again. Ends
// its binding unless it has kinds beside the `harmless` ones, and says whether it has.
bool mark_unbound(Fiber& fiber, uint32_t restored, uint32_t harmless);

// For a fiber that is not yet launched: binds it to a copy of the calling kernel thread.
// `unshared` is as for MachineList::start().
bool bind_to_copy(Fiber& fiber, uint32_t kinds, long unshared);

// Starts so many homes, which the fibers that next need one will get. False, with none kept, if the
// kernel refuses. The second ends those that are left.
bool reserve(uint32_t count);
void end_reserve();

// While helpers are being dismissed.
void end_spares();

// Hands a fiber that is off any M to its home.
void deliver(Fiber& fiber);

// The fiber has ended and its id is cleared; its home ends too.
void dismiss(Fiber& fiber);

// For a dismissed home, which may wait a while to be used again. True if it has been.
bool serves_again(Machine& home);

}  // namespace weft::homes
