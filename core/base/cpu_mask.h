// The CPUs that a thread may run on.
#pragma once

#include <algorithm>
#include <array>

#include "core/base/sys.h"

namespace weft {

struct CpuMask {
  std::array<uint64_t, 128> words{};  // the kernel's largest

  // Empty if the kernel refuses. 0 is the calling kernel thread.
  static CpuMask of(int32_t tid) {
    CpuMask mask;
    sys::call(SYS_sched_getaffinity, tid, sizeof mask, &mask);
    return mask;
  }

  [[nodiscard]] bool give_to(int32_t tid) const {
    return sys::call(SYS_sched_setaffinity, tid, sizeof *this, this) == 0;
  }

  // Not std::popcount, which would be a call into libgcc.
  [[nodiscard]] uint32_t count() const {
    uint32_t cpus = 0;
    for (uint64_t word : words) {
      for (; word != 0; word &= word - 1) ++cpus;
    }
    return cpus;
  }

  bool operator==(const CpuMask&) const = default;
};

}  // namespace weft
