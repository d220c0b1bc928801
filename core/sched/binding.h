// Moving a fiber between the workers and its home.
//
// A bound fiber runs at home alone. It needs no P, the kernel schedules it, and its waits are the
// kernel's. An unbound fiber only visits. `kinds` are those of KernelThread::kernel_state().
#pragma once

#include "core/model/machine.h"

namespace weft {

// Binds a fiber, and returns its home. Null if the kernel refuses a
// thread, or the fiber has ended. The calling fiber returns at home; another moves before it next
// runs the program's code. `why` is for the stats.
Machine* bind(Fiber& fiber, uint32_t kinds, const char* why);

// Binds a fiber that is not yet launched to a home that inherits the caller's kernel state.
// It has its own copy of what the CLONE_ flags in `unshared` stand for.
bool bind_to_copy_of_caller(Fiber& fiber, uint32_t kinds, long unshared);

// Moves this fiber to its home, and back among the workers unless it is bound.
void go_home();
void leave_home();

// For a scope, this fiber runs at home, if it has one.
class HomeVisit {
 public:
  HomeVisit() {
    if (this_fiber().home() != nullptr) go_home();
  }
  ~HomeVisit() { leave_home(); }
  HomeVisit(const HomeVisit&) = delete;
  HomeVisit& operator=(const HomeVisit&) = delete;
};

// For the wait loop and the exit: goes home if another fiber has bound this one.
inline void obey_binding(Fiber& fiber) {
  if (!fiber.take(kGoHome) || !fiber.is_bound()) return;
  go_home();
  fiber.attend_to(kSignal);  // so that the home's signal mask is set
}

}  // namespace weft
