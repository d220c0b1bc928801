// The Ps that have just run dry, and wait a little for more work before they go idle.
//
// With many Ps, going idle and coming back is what costs: each passes through the idle lock, is
// woken by the kernel, and looks through all the others. A lingering P does none of that. It
// watches its own inbox, and whoever has a fiber to spare puts it there. steal.h has the wait.
//
// No wake-up depends on this. The set is only a hint, and a fiber that finds no open inbox is
// queued as usual.
#pragma once

#include "core/model/machine.h"

namespace weft::lingerers {

// For how long a P should linger: as long as a wake-up takes, or a tree of them if fibers have
// lately woken each other in crowds.
Nanos patience();
void note_crowd(uint32_t size);

// For the P's holder. The second returns what it was given, or null.
void join(Processor& processor);
[[nodiscard]] Fiber* leave(Processor& processor);

// At how many other Ps it should look for work. Only the first few of a group look at all, and they
// are given fibers first, so that those which are not needed go idle.
size_t share_to_watch(const Processor& member);

// Gives a runnable fiber to one of them, a neighbour if possible. False if none takes it.
[[nodiscard]] bool give(Fiber& fiber);
// The same from the front of the list, for as long as they take them.
void give(List<Fiber>& woken);

}  // namespace weft::lingerers
