// Pending signals: who gets which, and how a fiber takes its own.
#pragma once

#include "shims/signal/actions.h"

namespace weft::signals {

// The registers that describe a fault in a signal frame.
struct Fault {
  SignalInfo info;
  long error = 0;
  long trap = 0;
  long address = 0;
};

// In SideArea::guest, so that only fibers that get signals pay for it.
struct SignalArea {
  SignalInbox inbox;  // what the kernel has delivered to the fiber's M
  SignalInfo taken;   // what due() has found
  Fault fault;
};
static_assert(sizeof(SignalArea) <= sizeof(SideArea::guest));

inline SignalArea& area_of(const Fiber& fiber) {
  return *reinterpret_cast<SignalArea*>(fiber.side().guest.data());
}

// At activation.
void start_routing();

// For the kernel's handler: a signal has arrived on this M. `mask` is the kernel mask to resume
// with.
void receive(Machine& machine, const SignalInfo& info, SignalSet& mask);

// For a fiber that find_thread(tid) has given. Returns 0 or minus an errno.
long send(Fiber& target, int32_t tid, const SignalInfo& info);

void send_to_process(const SignalInfo& info);

// The signals that this fiber waits for in sigtimedwait; none afterwards.
void set_awaited(Fiber& fiber, SignalSet set);

// Takes one signal of the set: the fiber's own first, then those of the process that it was
// offered, or any with `unasked`.
bool take(Fiber& fiber, SignalSet wanted, SignalInfo& info, bool unasked = false);

// All that is pending for the fiber, blocked or not.
SignalSet pending_for(Fiber& fiber);

// Needs the lock.
void discard_pending(int signal);

// The fiber is exiting.
void withdraw(Fiber& fiber);

}  // namespace weft::signals
