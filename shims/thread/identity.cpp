#include "shims/thread/identity.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>

#include "core/sched/binding.h"
#include "core/threads/homes.h"
#include "core/threads/sysmon_mailbox.h"
#include "shims/call/above.h"
#include "shims/kernel_state/kinds.h"
#include "shims/kernel_state/real_tids.h"

namespace weft {
unsigned tid_arguments(const SystemCall& call) {
  const auto first = static_cast<int>(call.args[0]);
  switch (call.number) {
    case SYS_kcmp: return 0b11;
    case SYS_getpriority:
    case SYS_setpriority: return first == PRIO_PROCESS ? 0b10 : 0;
    case SYS_ioprio_get:
    case SYS_ioprio_set: return first == kIoPriorityOfThread ? 0b10 : 0;
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo:
    case SYS_perf_event_open: return 0b10;
    case SYS_tkill:
    case SYS_pidfd_open:
    case SYS_get_robust_list:
    case SYS_getpgid:
    case SYS_getsid:
    case SYS_prlimit64:
    case SYS_process_vm_readv:
    case SYS_process_vm_writev:
    case SYS_migrate_pages:
    case SYS_move_pages:
    case SYS_sched_getaffinity:
    case SYS_sched_setaffinity:
    case SYS_sched_getscheduler:
    case SYS_sched_setscheduler:
    case SYS_sched_getparam:
    case SYS_sched_setparam:
    case SYS_sched_getattr:
    case SYS_sched_setattr:
    case SYS_sched_rr_get_interval: return 0b01;
    default: return 0;
  }
}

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

namespace {

// ps shows the first thread's name, and top -H those of the homes.
void name_own_home() {
  if (this_fiber().home() == nullptr) return;
  const HomeVisit visit;
  sys::call(SYS_prctl, PR_SET_NAME, this_task().identity.name().data());
}

bool is_named_as_main() {
  Fiber* main = fibers.main();
  return main != nullptr && task_of(*main).identity.name() == this_task().identity.name();
}

}  // namespace

long set_own_name(const char* name) {
  Fiber& fiber = this_fiber();
  if (const long error = rename_thread(fiber, name, SIZE_MAX); error != 0) return error;
  name_own_home();
  return 0;
}

long get_own_name(char* name) {
  return write_user(reinterpret_cast<Identity::Name*>(name), this_task().identity.name()) ? 0
                                                                                          : -EFAULT;
}

long set_timer_slack(Fiber& fiber, unsigned long slack) {
  task_of(fiber).identity.set_timer_slack(std::min<unsigned long>(slack, UINT32_MAX));
  return 0;
}

long timer_slack_of(Fiber& fiber) {
  const uint32_t slack = task_of(fiber).identity.timer_slack();
  return slack != 0 ? slack : sys::call(SYS_prctl, PR_GET_TIMERSLACK);
}

// glibc asks only in order to signal the caller, for which the fiber's id will do.
long shim_gettid(Call& call) {
  Fiber& fiber = this_fiber();
  if (above::is_glibcs_own_call(call.call_site())) return fiber.id();
  const bool had_home = fiber.home() != nullptr;
  const int32_t tid = real_tids::known_tid(fiber);
  if (!had_home && fiber.home() != nullptr && !is_named_as_main()) name_own_home();
  if (!fiber.has_foreign_block()) above::note_told_tid(tid);
  return tid;
}

// For calls that ask about the thread that they name, or act on its whole process.
long shim_translate_tids(Call& call) {
  return call_blocking(with_tids(call.system_call(), kernel_tid));
}

long shim_pidfd_open(Call& call) {
  constexpr int kOfThread = O_EXCL;  // PIDFD_THREAD
  SystemCall open = call.system_call();
  const auto tid = call.arg<int32_t>(0);
  if (Fiber* fiber = tid >= kFirstFiberId ? fibers.find(tid) : nullptr; fiber != nullptr) {
    if ((call.arg(1) & kOfThread) == 0) return -EINVAL;
    open.args[0] = real_tids::real_tid(*fiber);  // that thread ends when the fiber does
    if (open.args[0] == 0) return -ESRCH;
  }
  return pass_quick(open);
}

}  // namespace weft
