// What the shims need from interpose/. That defines these functions, and the linker joins them.
#pragma once

#include <cstdint>

namespace weft::above {

// Around a fork, which copies the process's memory.
void before_fork();
void after_fork(bool in_child);

// The program is about to install a policy that may punish the patcher's system calls.
void forbid_patching();

// It is about to give every thread a seccomp filter that the scheduler may not survive.
void warn_of_filter();

// True for a system call at this address that glibc makes by its own choice, and not as the
// program has spelled it out to syscall() or tgkill().
bool is_glibcs_own_call(uintptr_t address);

}  // namespace weft::above
