// The life of a thread.
#pragma once

#include "shims/task/task.h"

namespace weft {

// Fills in the main fiber's task from the kernel thread that it is about to leave.
void adopt_main_thread(Fiber& main, SignalSet mask, uint32_t* tid_word);

// For hooks.fiber_ended.
void announce_exit(Fiber& fiber);

}  // namespace weft
