// The registers of the code that a signal has interrupted, for weft's handler.
#pragma once

#include <csignal>

#include "core/model/fiber.h"

namespace weft {

// If the code is a gate that has yet to enter weft, sends it to the system call that it stands for.
// That traps. False for any other code.
bool bypass_gate(Frame& at);

// Whether it is the exit, which counts as the program's code while it is still loading registers.
bool is_in_exit(const Frame& at);

bool is_in_spin_gate(const Frame& at);

// Makes the handler return into the slow exit. The program's registers must be in `frame`.
void send_to_slow_exit(Frame& at, const Frame& frame);

// The code stands at a fault that has not been served yet.
bool is_at_fault(const Frame& at);

// For a trap. Makes a call of another ABI than weft's, and says whether it was one.
bool run_foreign_call(const siginfo_t& info, Frame& at);

// weft_handler_return, if the code at this address in glibc does no more than rt_sigreturn.
uintptr_t quicker_handler_return(uintptr_t glibcs);

}  // namespace weft
