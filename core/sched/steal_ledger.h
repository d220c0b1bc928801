// Whether stealing pays, and so whether idle Ps should take part at all.
//
// A steal *splits* work between two Ps. It gains the time for which both then stay busy. It costs
// the wake-up of the thief, and the moves of fibers and locks between cores. If the victim runs dry
// first, the steal has only moved a chain of work to a cold cache, as when fibers hand each other
// an interpreter's lock; that costs more.
//
// While the sum is negative, the idle Ps are withheld, each time for half as long again: see
// idle.h.
#pragma once

#include "core/model/machine.h"

namespace weft::steal_ledger {

// A P that has queued work wakes a thief for it.
void note_wake_up();

// `taker` has begun to run beside `other`, and has taken `moved` fibers from it.
void note_split(Processor& taker, Processor& other, uint32_t moved);
// The P has run dry and has `lingered` in vain, which ends the last split that it took part in.
void judge_split(Processor& processor, Nanos lingered);

// The M's P has been handed a fiber, at that cost beyond the move. It gains the time until the P
// runs dry, when it is judged.
void note_gift(Machine& machine, Nanos cost);
void judge_gift(Machine& machine);

// The next searcher will get a verdict.
bool is_in_debt();
// For a searcher. For how long the idle Ps should now be withheld; 0 while stealing pays.
Nanos take_verdict();

// For the holder, at a tick. Fibers that keep waking each other for a lock never let it run dry.
// True if contention has cost half of its time since the split, so that it is to hand them over.
bool is_losing(Processor& processor);

}  // namespace weft::steal_ledger
