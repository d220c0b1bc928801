// Tells from outside whether a process uses fibers. One that is killed outright, as a server may do
// to its workers, never says so itself.
#pragma once

#include <sys/types.h>

namespace weft::command {

// It does not stop the process. False too if that has ended, or if we may not read its memory.
bool is_on_fibers(pid_t pid);

}  // namespace weft::command
