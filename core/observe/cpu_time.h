// CPU time per fiber. Reading a clock at every switch would double its cost, so, like a kernel
// that accounts by ticks, a P charges its M's CPU time to the outgoing fiber at the first switch
// after each sysmon tick, and at every switch while sysmon sleeps. Totals are exact; a fiber's
// share is off by at most a tick per turn. A fiber that reads its own clock may be timing turns
// far shorter than that, so its next few are measured at both ends.
#pragma once

#include "core/model/machine.h"

namespace weft {

// Charges what this M has used since the last time to `fiber`, or to nobody.
// Returns how much that was.
Nanos charge_cpu_time(Machine& machine, Fiber* fiber);

// A fiber that reads its own clock has its next turns charged exactly. One of them begins.
[[gnu::cold]] void begin_exact_turn(Machine& machine);

// Never goes backwards for one fiber.
Nanos cpu_time_of(Fiber& fiber);

// How much of that was in the kernel, to within half a tick.
Nanos system_time_of(const Fiber& fiber);

// From any thread of the process.
Nanos cpu_time_of(const Machine& machine);

// True if this fiber has never been charged, and no tick has passed in its present turn.
bool has_barely_run();

}  // namespace weft
