// GS is the program's, and a switch keeps it. FS is weft's while it runs: see core/base/anchor.h.
#include <asm/prctl.h>

#include "shims/kernel_state/change.h"
#include "shims/task/thread_block.h"

namespace weft {
namespace {

constexpr int kEnableShadowStack = 0x5001;  // ARCH_SHSTK_ENABLE

// The kernel judges the address. Nothing but a signal handler can run before FS is back.
long set_fs(const Call& call) {
  const uintptr_t ours = thread_pointer();
  const long result = pass_quick(call.system_call());
  set_thread_pointer(ours);
  if (result == 0) thread_block::move_to(call.arg<uintptr_t>(1));
  return result;
}

}  // namespace

long shim_arch_prctl(Call& call) {
  switch (call.arg<int>(0)) {
    case ARCH_SET_FS: return set_fs(call);
    case ARCH_GET_FS:
      return write_user(call.arg<uintptr_t*>(1), this_fiber().program_thread_pointer()) ? 0
                                                                                        : -EFAULT;
    case kEnableShadowStack: return -EOPNOTSUPP;  // a switch would not change it
    case ARCH_SET_CPUID:
      return change_unless(sys::call(SYS_arch_prctl, ARCH_GET_CPUID) == call.arg(1), call);
    default: return pass_quick(call.system_call());
  }
}

}  // namespace weft
