// What the shims need from interpose/. That defines these functions, and the linker joins them.
#pragma once

#include <cstdint>

namespace weft::above {

// Around a fork, which copies the process's memory.
void before_fork();
void after_fork(bool in_child);

// For a scope, no code is patched. Scopes may overlap.
void hold_patches();
void release_patches();

// The program is about to seal memory. From then on code is patched only if mprotect allows that.
void respect_protections();

// It is about to forbid changes of code, or to start a child that would not survive one.
void forbid_patching();

// For a withdrawal. The first is called once, while all threads are stopped, and may clobber vector
// registers. Each thread then calls the second, after which its system calls no longer trap.
void withdrawn();
void machine_left();

// Where glibc keeps a thread's tid, and whether code at this address may be working with one.
int32_t* tid_in_block(uintptr_t thread_block);
bool may_hold_tid(uintptr_t address);

// Where a handler with this sa_restorer is to return to.
uintptr_t handler_return_for(uintptr_t restorer);

// The calling thread, whose block is glibc's, has had this answer from gettid.
void note_told_tid(int32_t tid);

// True for a system call at this address that glibc makes by its own choice, and not as the
// program has spelled it out to syscall() or tgkill().
bool is_glibcs_own_call(uintptr_t address);

}  // namespace weft::above

namespace weft {

class PatchesHeldOff {
 public:
  PatchesHeldOff() { above::hold_patches(); }
  ~PatchesHeldOff() { above::release_patches(); }
  PatchesHeldOff(const PatchesHeldOff&) = delete;
  PatchesHeldOff& operator=(const PatchesHeldOff&) = delete;
};

}  // namespace weft
