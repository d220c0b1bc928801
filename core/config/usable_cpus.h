// How many CPUs the process can keep busy.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft {

// The smaller of the affinity mask's count and the cgroups' quotas, rounded up. `membership` lists
// the cgroups, in either version's hierarchy under `root`; their ancestors count too.
// For activation, as it opens files. It keeps that of the tightest quota, or else the innermost.
uint32_t usable_cpus(const char* membership = "/proc/self/cgroup",
                     std::string_view root = "/sys/fs/cgroup");

// The same, reading only that one file again: opening others would take descriptors from under the
// program's threads. 0 if the kernel does not say.
uint32_t cpus_usable_now();

// The quotas' part of that. UINT32_MAX if there is none.
uint32_t cpus_by_quota();

}  // namespace weft
