// The life of a thread.
#pragma once

#include "core/model/fiber.h"

namespace weft {

// At activation: fills in the main fiber's task from the first thread, but for its signals.
void adopt_main_thread(Fiber& main, uint32_t* tid_word);

// The fiber has left its stack: tells whoever joins it.
void announce_exit(Fiber& fiber);

}  // namespace weft
