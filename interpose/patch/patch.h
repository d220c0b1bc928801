// The second door: rewrites a hot system call site so that it jumps to the gate and does not trap.
//
// Only one whole instruction before the `syscall` is ever overwritten, with a jump to a stub. The
// stub repeats the instructions from there up to the `syscall`, and jumps to a gate with the
// address after it. The `syscall` itself stays, so a branch to any instruction still works, and a
// restarted call simply traps.
//
// A hot spin loop is a site too. One of its instructions gets a stub that lets other fibers run.
//
//   counts     when a site is worth patching     and in interpose/arch/x86_64/rewrite/:
//                                                  decoder   what an instruction does
//   and in interpose/objects/:                     survey    where branches arrive
//     objects    which code may be changed         plan      what to overwrite
//     functions  where instructions start          stubs     what runs in its place
//                                                  arenas    where stubs live
//                                                  write     changing running code
//                                                  divert    replacing a whole function
//
// A forked child inherits the patches, so all of the patcher's state but the counts is lasting.
#pragma once

#include <cstdint>

#include "core/arch/x86_64/frame.h"

namespace weft::patch {

// Where stubs lead. The first need not keep the vector registers that a call into libc may clobber.
struct Gates {
  void (*from_libc)();
  void (*from_elsewhere)();
  void (*from_spin)();
};

// A `syscall`, or any instruction of a spin loop.
enum class SiteKind : uint8_t { call, spin };

// Loads the decoder and checks that code may be changed. Runs as ordinary program code, while the
// process has one thread; again in a forked child. Returns null, or why patching is impossible.
const char* prepare(Gates gates);

// Counts a trap at a `syscall`, or a sight of a spin. True when the site is worth patching now.
// Runs inside weft, on any number of kernel threads at once.
bool count_trap(uintptr_t site);

// Patches the site if that is safe, while other threads may be running it. Runs inside weft on a
// side stack, and may clobber vector registers.
void redirect_site(uintptr_t site, SiteKind kind = SiteKind::call);

// True in a short loop that adds to a number in memory: it computes, though no register shows that.
// Runs as redirect_site() does.
bool is_in_counting_loop(uintptr_t address);

// For an address inside a stub, the address in the program that has the same meaning; any other
// address is returned as it is. Runs in signal handlers.
uintptr_t program_address(uintptr_t address);

// True at a hop and at a stub's first instruction, where none of the program's has run since the
// patched one was due. Runs in signal handlers.
bool is_start_of_detour(uintptr_t address);

// If the code is a spin loop's stub, returns true, and calls off its way to the gate.
// Runs in signal handlers, before program_address().
bool leave_spin_stub(Frame& at);

// Bracket a fork, so that the child inherits no half-written site. pause() waits for a patch in
// progress; resume() runs in both the parent and the child. They do not nest.
void pause();
void resume();

// Between these, sites are left as they are. Any number of threads may hold the patcher at once.
void hold();
void release();

// While weft has the process's memory open, patches are written through that, and code is never
// writable. The first is for activation, unless a debugger is watching: see rewrite/write.h.
void open_memory();
void close_memory();

// For weft's signal handler: the fault at this address came from a patch that was under way, and
// the instruction should be tried again.
bool is_fault_of_patch(uintptr_t address);

// Ends patching for good. Waits for a patch in
// progress, so it must not run between pause() and resume(). Existing patches stay.
void forbid();

// Makes every call of the libc function `entry` reach `replacement`, and returns an address that
// still runs the original; null if that cannot be done. Runs right after prepare(). Diverting a
// function again returns the same address.
void* divert(void* entry, void* replacement);

}  // namespace weft::patch
