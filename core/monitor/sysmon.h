// sysmon: the kernel thread with no P that watches the others. It preempts long runners, takes Ps
// from blocked Ms, stands in for the poller while every P is busy, starts workers, routes signals
// and gives memory back.
//
// None of that needs a tick while a P is idle and fibers wake only now and then, so it sleeps for
// good until the last idle P is taken, or a P goes straight from one fiber to another.
//
// It runs on the process's first thread, which no other fiber can then occupy, until the main fiber
// needs that thread as its home.
#pragma once

#include "core/model/machine.h"

namespace weft::sysmon {

bool prepare(Machine& first_thread);

// Returns only on the first thread, when it has to become a home.
void run_until_vacated(Machine& machine);

// Its thread always has the process's original kernel state.
int32_t tid();

// Safe in a signal handler.
void wake();
void look_for_signals();

// From now on sysmon does so at every tick, and ignores the signalfd, whose mask may go stale.
void poll_for_signals();

bool is_asleep();
// Ends its sleep.
void notice_activity();
// There is memory to give back in a while.
void notice_garbage();

// Runs the function on sysmon's thread, and waits for it.
void run(void (*function)(void*), void* argument);

// Moves sysmon to a new thread, and returns the first one. Null if the kernel refuses.
Machine* vacate_first_thread();

}  // namespace weft::sysmon
