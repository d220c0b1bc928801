// Child processes. A child leaves weft before its first instruction: the kernel gets the fiber's
// mask and the program's dispositions, and patched sites go straight to their `syscall`.
// A forked child activates again if it creates a thread.
#pragma once

#include <linux/sched.h>

#include "shims/call/call.h"

namespace weft {

struct ProcessHooks {
  const MachineHeader* bypass = nullptr;  // the GS block of a kernel thread that is no M
  void (*before_fork)() = nullptr;
  void (*after_fork)(bool in_child) = nullptr;
};
inline constinit ProcessHooks process_hooks;

// `exit_signal` is for the calls that keep it outside `args`.
long start_process(Call& call, const clone_args& args, unsigned exit_signal);

}  // namespace weft
