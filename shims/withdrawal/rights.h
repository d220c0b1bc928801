// weft's own kernel threads have the rights of the fibers on the Ps. When every thread of the
// program has confined itself, they would be the only ones with the old rights. So the last to do
// so replaces them by copies of its home, and is on the Ps again itself.
//
// No moment is missed. Each side writes, and then looks at all the fibers:
//   a thread that confines itself:  note that in its home's kinds
//   one that was not, as it exits:  close its signals
#pragma once

#include "core/model/fiber.h"

namespace weft::rights {

// For the slow exit, which has taken kCheckRights.
[[gnu::cold]] void check(Fiber& fiber);

// For a fiber that has begun to exit.
void note_exit(Fiber& fiber);

}  // namespace weft::rights
