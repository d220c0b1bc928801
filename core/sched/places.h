// The placement policy: which fibers get a kernel thread of their own, for speed.
//
// The Ps are quick where fibers wait for each other, or wake in crowds. The kernel is better at
// sharing cores among threads that compute, at waiting for a disk, and at waking one thread at
// once. So a fiber gathers evidence for each used-up slice, each sleep in the kernel and each
// wake-up that came alone from a timer or the network, and every wait halves it: see
// core/model/habits.h.
//
// With enough of it the fiber is *placed*: it keeps the worker that it is on, and hands off the P,
// as in a blocking call. Its waits then go straight to the kernel. It is a solo player of its own.
// The stay ends when the fiber leaves that M for any reason, or takes a P again.
//
// This file decides and counts. placement.h and switch.h make the moves.
#pragma once

#include "core/model/machine.h"

namespace weft::places {

// At activation. Unless `adapts`, only chaos places fibers.
void prepare(uint32_t cpus, bool adapts);

// For a while, as the kernel has refused a worker. Each comes back when it is next interrupted.
void recall_all();

bool adapts();
// How many more kernel threads may be there for speed.
uint32_t room();
bool any_placed();
// Lately, polls have woken fibers in batches.
bool has_crowd();

// For the fiber's owner. Once the evidence is convincing, its next exit from weft acts on it.
void add_evidence(Fiber& fiber, Cause cause);
// For whoever has woken these fibers by one poll, or by the timers. They `came_free` if a P
// found them as it ran dry, so that none was late and no M had to be woken.
void note_wake_ups(const List<Fiber>& woken, bool came_free = false);

// For a P's holder, which has timed a run that ended in a wait, or else in a yield.
void note_run(Fiber& fiber, Nanos length, bool has_waited);
// For sysmon: other threads take the cores from the Ps, which have only a few fibers to run. The
// kernel shares by thread, and that is then worth more than cheap switches.
void note_rivals();

// Places the fiber on this worker, if the evidence is convincing and there is room. The caller must
// then hand off the P, if it has one.
bool begin_stay(Machine& machine, Fiber& fiber);
void end_stay(Machine& machine);

// For a placed fiber's M.
void note_wait_for_fibers(Machine& machine);
void note_return_from_kernel(Machine& machine);
// It is answering requests. If there is a crowd, it must take its turns like the others.
void note_serving(Machine& machine);
bool stay_is_over(Machine& machine);

// For sysmon, which looks for spins in placed fibers for as long as some are running.
bool wants_samples();
void want_samples(bool wanted);

}  // namespace weft::places
