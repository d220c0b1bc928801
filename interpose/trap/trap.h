// The third door, and the kernel's handler for every signal that reaches an M.
#pragma once

#include <csignal>

#include "core/base/range.h"
#include "core/model/machine.h"

namespace weft {

// libweft's code: system calls made there do not trap.
Range own_code();

// Turns Syscall User Dispatch on or off for this kernel thread. False if the kernel refuses.
bool trap_system_calls(bool on);

// Makes the calling M ready to run fibers.
void arm_machine(Machine& machine);

// It never switches fibers. If the program must not simply go on, it copies the registers to the
// fiber's side stack and returns into the slow exit, with the kernel restoring the vector state.
void on_signal(int signal, siginfo_t* info, void* context);

// For an exported function that finds the first door closed. If its caller is a fiber all the same,
// this enters weft by a trap and runs the function there.
void run_by_trap(void (*function)(void*), void* argument);

}  // namespace weft
