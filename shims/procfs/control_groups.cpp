#include "shims/procfs/control_groups.h"

#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/sched/binding.h"
#include "core/threads/homes.h"
#include "shims/io/files.h"
#include "shims/kernel_state/kinds.h"
#include "shims/task/threads.h"

namespace weft::proc {
namespace {

long serve(const files::Piece& piece, long) {
  const auto& [address, size] = piece.buffer;
  std::array<char, 24> given{};
  Fiber* fiber = nullptr;
  if (piece.is_write && size <= given.size() && copy_user(given.data(), address, size)) {
    std::string_view text = trimmed({given.data(), size});
    const int64_t tid = take_number(text);
    if (text.empty() && tid >= 0 && tid <= INT32_MAX)
      fiber = find_thread_or_caller(static_cast<int32_t>(tid));
  }
  if (fiber == nullptr) return call_blocking(piece.as_call());

  const Machine* home = homes::ensure(*fiber);
  if (home == nullptr) return -ENOMEM;
  Text<16> tid;
  tid << home->tid();
  const long result =
      call_blocking({SYS_write, {piece.fd, sys::word(tid.c_str()), sys::word(tid.view().size())}});
  if (result < 0) return result;
  bind(*fiber, kernel_state::kControlGroup, "cgroup");
  return static_cast<long>(size);
}

}  // namespace

void take_over_if_thread_list(int fd, std::string_view path) {
  constexpr std::array<long, 3> kFileSystems{CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC,
                                             RDTGROUP_SUPER_MAGIC};
  path.remove_prefix(path.rfind('/') + 1);
  struct statfs status{};
  if ((path == "tasks" || path == "cgroup.threads") && sys::call(SYS_fstatfs, fd, &status) == 0 &&
      std::ranges::count(kFileSystems, status.f_type) != 0) {
    files::set_emulated(fd, serve, 0);
  }
}

}  // namespace weft::proc
