#include "shims/memory/locking.h"

#include <sys/resource.h>

#include "core/base/lines.h"
#include "core/resources/mappings.h"
#include "shims/call/call.h"
#include "shims/memory/stacks.h"

namespace weft {
namespace {

// The kernel compares the limit with all that is mapped, so each of the program's mappings is
// locked by itself. Filling one may fail where it does for mlockall, which goes on too.
long lock_all_but_own(int flags) {
  long error = 0;
  const auto lock = [&](Range range) {
    if (error == 0) error = sys::call(SYS_mlock2, range.begin, range.size(), MLOCK_ONFAULT);
    if (error == 0 && (flags & MCL_ONFAULT) == 0) sys::call(SYS_mlock, range.begin, range.size());
  };
  const bool is_listed = for_each_line("/proc/self/maps", [&](std::string_view line) {
    const int64_t begin = take_number(line, 16);
    take_prefix(line, "-");
    const int64_t end = take_number(line, 16);
    if (begin >= 0 && end >= 0)
      mappings::for_each_gap({static_cast<uintptr_t>(begin), static_cast<uintptr_t>(end)}, lock);
  });
  if (!is_listed || error != 0) {
    sys::call(SYS_munlockall);
    return -ENOMEM;
  }
  return (flags & MCL_FUTURE) != 0 ? sys::call(SYS_mlockall, flags & ~MCL_CURRENT) : 0;
}

}  // namespace

void expect_locked_memory() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  sys::call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, nullptr, &limit);
  if (limit.rlim_cur != RLIM_INFINITY && sys::call(SYS_geteuid) != 0) mappings::stay_unlocked();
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
