// Installing a seccomp filter while weft is active.
#pragma once

#include "shims/call/call.h"

namespace weft {

// For seccomp and for PR_SET_SECCOMP. weft withdraws first, unless it can run under the filter.
long install_filter(const Call& call, bool on_every_thread);

}  // namespace weft
