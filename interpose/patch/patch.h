// The second door: rewrites a hot system call site so that it jumps to the gate and does not trap.
//
// Only one whole instruction before the `syscall` is ever overwritten, with a jump to a stub. The
// stub repeats the instructions from there up to the `syscall`, loads rcx with the address after
// it, and jumps through GS to a gate. The `syscall` itself stays, so a branch to any instruction
// still works, and a restarted call simply traps.
//
//   patch_counts     when a site is worth patching     patch_plan     what to overwrite
//   patch_objects    which code may be changed         patch_stubs    what runs in its place
//   patch_functions  where instructions start          patch_arenas   where stubs live
//   patch_decoder    what an instruction does          patch_write    changing running code
//   patch_survey     where branches arrive             patch_divert   replacing a whole function
#pragma once

#include <cstdint>

namespace weft::patch {

// Loads the decoder and checks that code may be changed. Runs as ordinary program code, while the
// process has one thread; again in a forked child. Returns null, or why patching is impossible.
const char* prepare();

// Counts a trap at the `syscall` instruction at `site`. True when the site is worth patching now.
// Runs inside weft, on any number of kernel threads at once.
bool count_trap(uintptr_t site);

// Patches the site if that is safe, while other threads may be running it. Runs inside weft on a
// side stack, and may clobber vector registers.
void redirect_site(uintptr_t site);

// For an address inside a stub, the address in the program that has the same meaning; any other
// address is returned as it is. Runs in signal handlers.
uintptr_t program_address(uintptr_t address);

// Whether `address` is in the code of libc.so.6. False before prepare(). Runs anywhere.
bool in_libc(uintptr_t address);

// Bracket a fork, so that the child inherits no half-written site. pause() waits for a patch in
// progress; resume() runs in both the parent and the child. They do not nest.
void pause();
void resume();

// Ends patching for good, as a seccomp filter may punish its system calls. Waits for a patch in
// progress, so it must not run between pause() and resume(). Existing patches stay.
void forbid();

// Makes every call of the libc function `entry` reach `replacement`, and returns an address that
// still runs the original; null if that cannot be done. Runs right after prepare(). Diverting a
// function again returns the same address.
void* divert(void* entry, void* replacement);

}  // namespace weft::patch
