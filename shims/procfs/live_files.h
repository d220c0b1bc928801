// The files of /proc whose text weft makes at each read, as it describes the fiber itself.
//
// The program holds the file of the kernel thread that stands in for the fiber, so the kernel
// judges flags and permissions, and keeps the position. Only reads and writes come here.
#pragma once

#include "shims/procfs/path.h"

namespace weft::proc {

// `fd` has just been opened by that path. Does nothing for a file that the kernel has right.
void take_over_if_live(int fd, const ThreadPath& path);

// The same for any descriptor from before activation, whose link leads to `target`.
void adopt_if_live(int fd, const char* target);

}  // namespace weft::proc
