// The list in which a thread keeps the robust futexes that it holds.
//
// weft walks it when the fiber exits. The kernel must know it too if another process is to learn
// of this one's crash. It always knows the main fiber's, as that of the first thread.
#pragma once

#include "core/model/fiber.h"

namespace weft::robust {

// Binds this fiber and registers its list with its home, unless the kernel knows the list already.
void show_to_kernel(Fiber& fiber);

// For a fiber that is withdrawing, at home: registers its list, and calls `rename` for the word of
// each futex on it.
void give_back(Fiber& fiber, void (*rename)(uint32_t* word));

// For an exiting fiber: tells the waiters of the futexes on its list, and of its other PI futexes,
// that their owner has died.
void release_all(Fiber& fiber);

}  // namespace weft::robust
