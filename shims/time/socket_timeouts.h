// A call on a socket that weft breaks off starts again, and the kernel would start the socket's
// timeout again too. So weft waits out the rest itself.
#pragma once

#include "shims/call/call.h"

namespace weft::socket_timeouts {

// For any call that is to start again unless a handler runs. Of one that waited in the kernel the
// start is not known, so its timeout counts from here.
void keep(const Call& call);

// For any call that has kept a deadline. Returns its result, or 0 if its shim is to run.
long wait_out(const Call& call);

}  // namespace weft::socket_timeouts
