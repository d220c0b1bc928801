// Starting the scheduler, in two steps: all that can fail, and then the rest.
#pragma once

#include <cstdint>

namespace weft {

// Sets up `procs` Ps and makes the calling code the main fiber, with the calling kernel thread as
// its home. Starts sysmon and the first worker, which wait. It needs vectors::probe(), and all
// signals blocked. Returns null, or why not; then nothing visible has changed.
const char* prepare_scheduler(uint32_t procs);

// Returns on a worker, unless the main fiber is bound.
void start_scheduler();

}  // namespace weft
