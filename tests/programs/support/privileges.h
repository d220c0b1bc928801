// The capabilities and the user of the calling thread.
#pragma once

#include <linux/capability.h>

#include "tests/programs/support/program.h"

inline constexpr uid_t kNobody = 65534;

// The first 32, as a mask.
inline uint32_t effective_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct sets[2]{};
  CHECK_EQUAL(syscall(SYS_capget, &header, sets), 0);
  return sets[0].effective;
}

inline void keep_only_capabilities(uint32_t mask) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const __user_cap_data_struct sets[2]{{mask, mask, 0}, {}};
  CHECK_EQUAL(syscall(SYS_capset, &header, sets), 0);
}

inline void need_capabilities(uint32_t mask) {
  if ((effective_capabilities() & mask) != mask) skip("needs root's capabilities");
}

// Root is exempt from most limits.
inline void become_unprivileged() {
  if (geteuid() == 0 && setuid(kNobody) != 0) skip("cannot give up root");
}
