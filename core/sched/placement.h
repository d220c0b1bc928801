// The moves between the Ps and a kernel thread that a fiber makes as it leaves weft.
// places.h decides on them.
#pragma once

#include "core/model/fiber.h"

namespace weft {

// Acts on kPreempt and kReconsider. May return on another M.
void reconsider_place(Fiber& fiber, Sight sight);

// A signal has twice found the fiber in the same page fault. True if no more will be sent.
bool spare_from_samples();

}  // namespace weft
