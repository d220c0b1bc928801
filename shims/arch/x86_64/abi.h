// Constants of the kernel's interface that seccomp filters see.
#pragma once

#include <asm/prctl.h>
#include <linux/audit.h>

#include <cstdint>

namespace weft {

inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_X86_64;

}  // namespace weft
