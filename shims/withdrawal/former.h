// Threads that have been fibers. Each now has its home's tid, but its old id may still stand in a
// lock that it holds, or in a variable of the program's, and the kernel has counted only part of
// its CPU time. So their records stay, and the exports look them up.
#pragma once

#include "core/model/fiber.h"

namespace weft::former {

// For a fiber that is withdrawing.

// Puts the home's tid in its thread block.
void take_real_tid(Fiber& fiber);

// If the call is to wait for a lock that the kernel will find the owner of, renames that.
void rename_owner_awaited_by(const SystemCall& call);

// Its last step inside weft. Returns its home's CPU time.
Nanos begin(Fiber& fiber);

// For anyone, from then on.

// The thread that had this id or has this tid, or the caller for 0. Null if it was never a fiber.
Fiber* find(int32_t tid);

// Any other value stays as it is.
int32_t tid_for(int32_t id);

// The same in a lock's word, beside its flags.
void rename_owner(uint32_t* word);

// What a thread had used when it ran on other kernel threads.
inline Nanos earlier_cpu_time(const Fiber& thread) { return thread.cpu_time.load(relaxed); }

}  // namespace weft::former
