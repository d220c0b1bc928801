// Installing a seccomp filter while weft is active.
#pragma once

#include "shims/call/call.h"

namespace weft {

// For seccomp and for PR_SET_SECCOMP. weft first stops doing what the filter may forbid.
long install_filter(const Call& call, bool on_every_thread);

}  // namespace weft
