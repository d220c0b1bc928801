// A signal's way into weft from the kernel, and out of weft to the program.
#pragma once

#include "shims/arch/x86_64/signal_context.h"
#include "shims/signal/signal.h"

namespace weft::signals {

// At activation, with every signal blocked; `mask` is what the program had. Takes over its
// dispositions and what is pending, and installs weft's handler.
void take_over(Fiber& main, SignalSet mask, void (*handler)(int, siginfo_t*, void*),
               void (*restorer)());

// These three are for that handler.

// A signal has arrived on this M. `mask` is the kernel mask to resume with.
void receive(Machine& machine, const SignalInfo& info, SignalSet& mask, bool was_running);
// The fiber has caused this signal, so it cannot block or ignore it.
void force(Fiber& fiber, const SignalInfo& info, const FaultRegisters& registers = {});
// weft itself has caused it. The fault will repeat, and dump core.
void stop_catching(int signal);

// For the slow exit: settles the call's restart code, and points `frame` at the handlers of the
// signals that are due. False if the fiber has just been bound, to show signals to a signalfd; the
// caller then calls show_to_signalfd(), and this again.
[[nodiscard]] bool deliver(Fiber& fiber, Frame& frame);
void show_to_signalfd(Fiber& fiber);

}  // namespace weft::signals
