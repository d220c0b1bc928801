// Making a fiber run: the waker's half of the protocol in core/model/parking.h.
#pragma once

#include "core/model/fiber.h"

namespace weft {

// For fibers that a notify has taken out of their park. Queues them on the caller's P, or globally
// if it has none, and sees that an idle P looks for them. A lone fiber runs next. Empties the list.
void make_runnable(Fiber& fiber);
void make_runnable(List<Fiber>& woken);

// Queues them globally, from a thread with no P.
void submit(List<Fiber>& woken);

inline void wake(Fiber& fiber) {
  if (fiber.parking.notify()) make_runnable(fiber);
}

// Sets the attention bits, and makes the fiber notice soon, whatever it is doing.
void interrupt(Fiber& fiber, uint32_t bits);

}  // namespace weft
