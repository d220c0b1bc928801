// How many CPUs the process can keep busy.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft {

// The smaller of the affinity mask's count and cgroup_cpus().
uint32_t usable_cpus();

// The same, with the quota that usable_cpus() found: reading that again would take descriptors from
// under the program's threads. 0 if the kernel does not say.
uint32_t cpus_usable_now();

// The tightest CPU quota, rounded up, of the cgroups that the `membership` file lists and of their
// ancestors, in either version's hierarchy under `root`. UINT32_MAX if there is none.
uint32_t cgroup_cpus(const char* membership, std::string_view root);

}  // namespace weft
