#pragma once

#include "shims/call/call.h"

namespace weft {

// mmap, but for what weft needs to know of the file.
long map_for_program(const Call& call);

}  // namespace weft
