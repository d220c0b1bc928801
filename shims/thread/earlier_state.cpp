#include "shims/thread/earlier_state.h"

#include <fcntl.h>

#include "core/base/lines.h"
#include "core/resources/own_descriptors.h"
#include "core/sched/binding.h"
#include "shims/io/rings.h"
#include "shims/kernel_state/kinds.h"
#include "shims/signal/signal.h"
#include "shims/signal/signalfd.h"
#include "shims/time/time.h"

namespace weft {
namespace {

void adopt_timers(Fiber& main) {
  int signal = 0;
  for_each_line("/proc/self/timers", [&](std::string_view line) {
    if (take_prefix(line, "signal: ")) {
      signal = static_cast<int>(take_number(line));
    } else if (take_prefix(line, "notify: signal/tid")) {
      signals::expect_from_kernel(main, signal);
    } else if (take_prefix(line, "ClockID: ")) {
      const int sign = take_prefix(line, "-") ? -1 : 1;
      if (is_thread_clock(sign * static_cast<int>(take_number(line)))) {
        bind(main, kernel_state::kCpuTimer, "timer_create");
      }
    }
  });
}

void adopt_descriptor(Fiber& main, int fd, SignalSet blocked, AdoptProcFile adopt_of_proc) {
  f_owner_ex owner{};
  if (own::contains(fd) || sys::call(SYS_fcntl, fd, F_GETOWN_EX, &owner) != 0) return;
  if (owner.pid != 0) signals::expect_from_any_call();
  if (owner.pid != 0 && owner.type == F_OWNER_TID) {
    const long chosen = sys::call(SYS_fcntl, fd, F_GETSIG);
    signals::expect_from_kernel(main, chosen > 0 ? static_cast<int>(chosen) : SIGIO);
  }

  Text<32> path;
  path << "/proc/self/fd/" << fd;
  std::array<char, 64> target{};
  sys::call(SYS_readlink, path.c_str(), target.data(), target.size() - 1);
  const std::string_view kind = target.data();
  if (kind.starts_with("/proc/")) adopt_of_proc(fd, target.data());
  if (kind == "anon_inode:[signalfd]") signals::note_signalfd(blocked);  // it may read any of them
  if (kind == "anon_inode:[perf_event]") bind(main, kernel_state::kPerfEvent, "perf_event_open");
  if (kind == "anon_inode:[io_uring]") rings::note_unknown_ring();
}

}  // namespace

// Descriptors that are made before the first thread have low numbers.
void adopt_earlier_state(Fiber& main, uint64_t blocked, AdoptProcFile adopt_of_proc) {
  constexpr int kDescriptorsToTry = 64;
  adopt_timers(main);
  for (int fd = 0; fd < kDescriptorsToTry; ++fd) adopt_descriptor(main, fd, blocked, adopt_of_proc);
}

}  // namespace weft
