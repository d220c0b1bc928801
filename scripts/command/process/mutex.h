// Who holds the pthread mutex that a fiber waits for.
#pragma once

#include "scripts/command/process/fibers.h"

namespace weft::command {

inline bool waits_on_futex(const FiberView& fiber) {
  return fiber.wait_object != 0 && fiber.detail.ends_with("futex");
}

// Either id of the holder, as of now. 0 unless the fiber waits for a private mutex that is held.
int32_t mutex_holder_awaited_by(const FiberView& fiber, const Target& target);

}  // namespace weft::command
