// A fiber's home is a kernel thread of its own, which lives exactly as long as the fiber. It holds
// what Linux keeps per thread and weft cannot: a real tid, child processes, a seccomp filter.
// The main fiber's home is the process's first thread.
//
// A bound fiber runs there alone. It needs no P, the kernel schedules it, and its waits are the
// kernel's. An unbound fiber only visits.
#pragma once

#include "core/model/machine.h"

namespace weft {

// Gives the fiber a home if it has none. Null if the kernel refuses a thread, or the fiber ended.
Machine* ensure_home(Fiber& fiber);

// Gives a fiber that is not yet launched a home that inherits the caller's kernel state, and binds
// it there.
bool bind_to_copy_of_caller(Fiber& fiber);

// Whether the threads that a bound fiber creates need its kernel state too.
enum class Heredity : uint8_t {
  passed_on,
  pinning,  // passed on too, but an affinity is easily undone, so the home can serve again
  own,
};

// Binds a fiber for the rest of its life, and returns its home; null as ensure_home(). This fiber
// returns there; another moves before it next runs the program's code. `why` is for the stats.
Machine* bind(Fiber& fiber, const char* why, Heredity heredity = Heredity::passed_on);

// Moves this fiber to its home, and back among the workers unless it is bound.
void go_home();
void leave_home();

// Hands a fiber that is off any M to its home.
void deliver_home(Fiber& fiber);

// The fiber has ended and its id is cleared; its home ends too.
void dismiss_home(Fiber& fiber);

void reset_homes();

// The body of a home.
[[noreturn]] void run_home(Machine& machine);

}  // namespace weft
