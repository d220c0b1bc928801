// exec, which hands the new program what the kernel has for the calling kernel thread.
//
// A signal stays ignored across exec only if the kernel knows that it is. But while it ignores
// SIGSYS a trap kills the process, and while it ignores SIGURG kicks are lost. So in a process that
// ignores either, or a fault, no other fiber leaves weft until exec has failed:
//   exec:   set `holds_others`   give each fiber kFullExit   wait until every M is in weft
//   fiber:  take kFullExit       read `holds_others`
#pragma once

#include "core/base/spin_lock.h"

namespace weft::exec {

inline constinit std::atomic<bool> holds_others{false};

// For the slow exit, once it has taken kFullExit.
inline void wait_until_over() {
  spin_until([] { return !holds_others.load(); });
}

}  // namespace weft::exec
