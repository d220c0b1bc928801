// The end of a binding for affinity, scheduling or memory policy.
#pragma once

#include "core/model/fiber.h"

namespace weft {

// For the fiber itself, on its way out of weft. True if its kernel state is the process's again,
// so that it is no longer bound. It is then still at home.
bool end_binding_if_restored(Fiber& fiber);

}  // namespace weft
