// What the shims need from interpose/. That defines these functions, and the linker joins them.
#pragma once

#include <cstdint>

namespace weft::above {

// Around a fork, which copies the process's memory.
void before_fork();
void after_fork(bool in_child);

// The program is about to install a policy that may punish the patcher's system calls.
void forbid_patching();

// For a withdrawal. The first is called once, while all threads are stopped, and may clobber vector
// registers. Each thread then calls the second, after which its system calls no longer trap.
void withdrawn();
void machine_left();

// Where glibc keeps a thread's tid, and whether code at this address may be working with one.
int32_t* tid_in_block(uintptr_t thread_block);
bool may_hold_tid(uintptr_t address);

// True for a system call at this address that glibc makes by its own choice, and not as the
// program has spelled it out to syscall() or tgkill().
bool is_glibcs_own_call(uintptr_t address);

}  // namespace weft::above
