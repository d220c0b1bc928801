#include "core/base/check.h"

#include <array>
#include <csignal>

#include "core/base/sys.h"
#include "core/base/text.h"

namespace weft {

void fail(std::string_view message) {
  Text<256> line;
  line << "weft: internal error: " << message << '\n';
  line.write_to(2);
  const std::array<long, 4> default_action{};
  const uint64_t abort_only = 1UL << (SIGABRT - 1);
  sys::call(SYS_rt_sigaction, SIGABRT, &default_action, nullptr, sizeof abort_only);
  sys::set_signal_mask(SIG_UNBLOCK, abort_only);
  sys::call(SYS_tkill, sys::call(SYS_gettid), SIGABRT);
  __builtin_trap();
}

}  // namespace weft
