// The tid by which the program knows a thread.
//
// Only a real tid means anything to the kernel and to other processes. So when the program first
// asks for a thread's, the fiber gets a home, which stays idle, and is known by that one's tid. A
// crowd would pay a kernel thread each, so beyond a bound it is known by the fiber's own id. glibc
// always uses the latter, and the shims take either.
#pragma once

#include "core/model/fiber.h"

namespace weft::real_tids {

// At most so many live threads get one, and after the first so many, kPerSecond more each second.
inline constexpr uint32_t kMostAtOnce = 256;
inline constexpr uint32_t kPerSecond = 64;

// Chooses it if that has not been done. It never changes. 0 if the fiber has ended.
int32_t known_tid(Fiber& fiber);

// Its home's, beyond any bound, for a call that must have one. 0 if the kernel refuses a thread.
int32_t real_tid(Fiber& fiber);

// The program knows it by an id that the kernel does not.
bool has_made_up_tid(Fiber& fiber);

}  // namespace weft::real_tids
