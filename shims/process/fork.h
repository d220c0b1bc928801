// Child processes. A child leaves weft before its first instruction: the kernel gets the fiber's
// mask and the program's dispositions, and patched sites go straight to their system call.
//
// A forked child is dormant. If it creates a thread it activates again, and that wipes all that it
// has inherited of weft's state: see interpose/activation/reset.h.
#pragma once

#include <linux/sched.h>

#include "shims/call/call.h"

namespace weft {

long start_process(Call& call, const clone_args& args);

}  // namespace weft
