// A file's owner, to whom the kernel sends SIGIO, may be one thread. Any call may cause that
// signal.
#pragma once

#include <fcntl.h>

#include "shims/call/call.h"

namespace weft {

inline bool concerns_file_owner(int command) {
  return command == F_SETOWN || command == F_NOTIFY || command == F_SETOWN_EX ||
         command == F_GETOWN_EX || command == F_SETSIG;
}

// The shim of fcntl, for those commands.
long control_file_owner(const Call& call);

}  // namespace weft
