#include "shims/thread/identity.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>

#include "core/sched/binding.h"
#include "core/threads/homes.h"
#include "core/threads/sysmon_mailbox.h"
#include "shims/kernel_state/kinds.h"

namespace weft {
namespace {

// Which arguments of a call are tids, as bits.
unsigned tid_arguments(const Call& call) {
  switch (call.number()) {
    case SYS_kcmp: return 0b11;
    case SYS_getpriority: return call.arg<int>(0) == PRIO_PROCESS ? 0b10 : 0;
    case SYS_ioprio_get: return call.arg<int>(0) == kIoPriorityOfThread ? 0b10 : 0;
    default: return 0b01;
  }
}

}  // namespace

int32_t stand_in_for(const Fiber& fiber) {
  const Machine* home = fiber.home();
  return home != nullptr ? home->tid() : sysmon::tid();
}

int32_t kernel_tid(int32_t tid) {
  const Fiber* fiber = tid >= kFirstFiberId ? fibers.find(tid) : nullptr;
  return fiber != nullptr ? stand_in_for(*fiber) : tid;
}

long rename_thread(Fiber& fiber, const char* name, size_t size) {
  Identity::Name copy{};
  for (size_t i = 0; i < std::min(size, copy.size() - 1); ++i) {
    if (!read_user(copy[i], name + i)) return -EFAULT;
    if (copy[i] == '\0') break;
  }
  task_of(fiber).identity.rename(copy);
  return 0;
}

long set_own_name(const char* name) {
  Fiber& fiber = this_fiber();
  if (const long error = rename_thread(fiber, name, SIZE_MAX); error != 0) return error;
  if (fiber.home() == nullptr) return 0;
  // ps shows the first thread's name, and top -H those of the homes.
  const HomeVisit visit;
  sys::call(SYS_prctl, PR_SET_NAME, task_of(fiber).identity.name().data());
  return 0;
}

long get_own_name(char* name) {
  return write_user(reinterpret_cast<Identity::Name*>(name), this_task().identity.name()) ? 0
                                                                                          : -EFAULT;
}

long set_timer_slack(unsigned long slack) {
  this_task().identity.set_timer_slack(std::min<unsigned long>(slack, UINT32_MAX));
  return 0;
}

long get_timer_slack() {
  const uint32_t slack = this_task().identity.timer_slack();
  return slack != 0 ? slack : sys::call(SYS_prctl, PR_GET_TIMERSLACK);
}

long shim_gettid(Call&) { return this_fiber().id(); }

// For calls that ask about the thread that they name, or act on its whole process.
long shim_translate_tids(Call& call) {
  SystemCall translated = call.system_call();
  const unsigned tids = tid_arguments(call);
  for (size_t i = 0; tids >> i != 0; ++i) {
    if ((tids >> i & 1) != 0) translated.args[i] = kernel_tid(call.arg<int32_t>(i));
  }
  return call_blocking(translated);
}

long shim_pidfd_open(Call& call) {
  constexpr int kOfThread = O_EXCL;  // PIDFD_THREAD
  SystemCall open = call.system_call();
  const auto tid = call.arg<int32_t>(0);
  if (Fiber* fiber = tid >= kFirstFiberId ? fibers.find(tid) : nullptr; fiber != nullptr) {
    if ((call.arg(1) & kOfThread) == 0) return -EINVAL;
    const Machine* home =
        homes::ensure(*fiber, kernel_state::kRealTid);  // it ends when the fiber does
    if (home == nullptr) return -ESRCH;
    open.args[0] = home->tid();
  }
  return pass_quick(open);
}

}  // namespace weft
