#include "shims/memory/locking.h"

#include <sys/resource.h>

#include "core/base/lines.h"
#include "core/resources/mappings.h"
#include "shims/call/call.h"
#include "shims/memory/stacks.h"

namespace weft {
namespace {

template <class Visit>
bool for_each_mapping_of_program(Visit visit) {
  return for_each_line("/proc/self/maps", [&](std::string_view line) {
    const int64_t begin = take_number(line, 16);
    take_prefix(line, "-");
    const int64_t end = take_number(line, 16);
    if (begin >= 0 && end >= 0)
      mappings::for_each_gap({static_cast<uintptr_t>(begin), static_cast<uintptr_t>(end)}, visit);
  });
}

rlim_t most_locked_bytes() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  sys::call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, nullptr, &limit);
  return limit.rlim_cur;
}

// The kernel compares the limit with all that is mapped, so each of the program's mappings is
// locked by itself. As for mlockall, a refusal changes nothing, and a single mapping may fail.
long lock_all_but_own(int flags) {
  size_t total = 0;
  if (!for_each_mapping_of_program([&](Range range) { total += range.size(); }) ||
      total > most_locked_bytes()) {
    return -ENOMEM;
  }
  if ((flags & MCL_FUTURE) == 0) sys::call(SYS_munlockall);  // it ends an earlier MCL_FUTURE
  for_each_mapping_of_program([&](Range range) {
    sys::call(SYS_mlock2, range.begin, range.size(),
              (flags & MCL_ONFAULT) != 0 ? MLOCK_ONFAULT : 0);
  });
  return (flags & MCL_FUTURE) != 0 ? sys::call(SYS_mlockall, flags & ~MCL_CURRENT) : 0;
}

}  // namespace

void expect_locked_memory() {
  if (most_locked_bytes() != RLIM_INFINITY) mappings::stay_unlocked();
}

long shim_mlockall(Call& call) {
  const int flags = call.arg<int>(0);
  stacks::release_all();  // to glibc they are gone, and a new one must be locked
  long result = pass(call);
  if (result == -ENOMEM && (flags & MCL_CURRENT) != 0) result = lock_all_but_own(flags);
  if (result == 0) expect_locked_memory();
  return result;
}

}  // namespace weft
