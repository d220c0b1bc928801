// The program's restartable sequences. The kernel aborts them when a kernel thread is preempted,
// but not at a switch between fibers, and each M's one registration is solo mode's.
//
// So a program that uses them must have kernel threads. For any other, weft leaves glibc as it is
// on a kernel without rseq. Code that comes later then registers an area of its own, which weft
// sees.
#pragma once

namespace weft::program_rseq {

// These run at activation.

bool is_used();

// Ends glibc's registration for this thread, and so for those that it starts. False if the kernel
// refuses.
bool suspend();
// After suspend(), one of these two.
void resume();
void end_for_good();

}  // namespace weft::program_rseq
