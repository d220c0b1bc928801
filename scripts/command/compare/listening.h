// Tells from /proc whether a server is up, without knowing its address or connecting to it.
#pragma once

#include <sys/types.h>

namespace weft::command {

// True if the process holds a listening TCP or Unix socket, or an unconnected UDP one with a port.
bool is_listening(pid_t pid);

}  // namespace weft::command
