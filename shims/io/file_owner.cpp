#include "shims/io/file_owner.h"

#include "shims/kernel_state/real_tids.h"
#include "shims/signal/signal.h"
#include "shims/task/threads.h"

namespace weft {
namespace {

Fiber* thread_in(const f_owner_ex& owner) {
  return owner.type == F_OWNER_TID && owner.pid != 0 ? find_thread(owner.pid) : nullptr;
}

// Returns the real tid at which the kernel is to aim the file's signal, or minus an errno.
long expect_signal(Fiber& owner, int fd) {
  const long chosen = sys::call(SYS_fcntl, fd, F_GETSIG);
  if (chosen < 0) return chosen;
  return signals::expect_from_kernel(owner, chosen != 0 ? static_cast<int>(chosen) : SIGIO);
}

long set_owner(int fd, const f_owner_ex* given) {
  f_owner_ex owner{};
  if (!read_user(owner, given)) return sys::call(SYS_fcntl, fd, F_SETOWN_EX, given);
  if (Fiber* fiber = thread_in(owner); fiber != nullptr) {
    const long tid = expect_signal(*fiber, fd);
    if (tid < 0) return tid;
    owner.pid = static_cast<pid_t>(tid);
  }
  return sys::call(SYS_fcntl, fd, F_SETOWN_EX, &owner);
}

}  // namespace

long control_file_owner(const Call& call) {
  const int fd = call.arg<int>(0);
  const int command = call.arg<int>(1);
  if (command != F_GETOWN_EX && command != F_SETSIG) signals::expect_from_any_call();
  if (command == F_NOTIFY) return pass(call);
  if (command == F_SETOWN) {
    Fiber* named = call.arg<int>(2) >= kFirstFiberId ? fibers.find(call.arg<int>(2)) : nullptr;
    return sys::call(SYS_fcntl, fd, F_SETOWN,
                     named != nullptr ? real_tids::real_tid(*named) : call.arg(2));
  }
  if (command == F_SETOWN_EX) return set_owner(fd, call.arg<const f_owner_ex*>(2));
  if (const long error = pass_quick(call.system_call()); error != 0) return error;

  f_owner_ex owner{};
  sys::call(SYS_fcntl, fd, F_GETOWN_EX, &owner);
  Fiber* fiber = thread_in(owner);
  if (fiber == nullptr) return 0;
  if (command == F_SETSIG) {
    const long tid = expect_signal(*fiber, fd);
    return tid < 0 ? tid : 0;
  }
  owner.pid = real_tids::known_tid(*fiber);
  return write_user(call.arg<f_owner_ex*>(2), owner) ? 0 : -EFAULT;
}

}  // namespace weft
