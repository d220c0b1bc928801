// Affinity, policy and priorities: the thread state that programs most often set to what it is.
#include "shims/thread/scheduling.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "core/base/cpu_mask.h"
#include "core/sched/binding.h"
#include "core/threads/homes.h"
#include "core/threads/sysmon_mailbox.h"
#include "shims/kernel_state/change.h"
#include "shims/kernel_state/kinds.h"
#include "shims/task/threads.h"
#include "shims/thread/identity.h"

namespace weft {
namespace {

// The kernel's struct sched_attr.
struct Attributes {
  uint32_t size = 0;
  uint32_t policy = 0;
  uint64_t flags = 0;
  int32_t nice = 0;
  uint32_t priority = 0;
  std::array<uint64_t, 4> limits{};

  bool operator==(const Attributes&) const = default;
};

struct Scheduling {
  CpuMask cpus;
  Attributes attributes;
  long io_priority = 0;

  explicit Scheduling(int32_t tid)
      : cpus(CpuMask::of(tid)), io_priority(sys::call(SYS_ioprio_get, kIoPriorityOfThread, tid)) {
    sys::call(SYS_sched_getattr, tid, &attributes, sizeof attributes, 0);
  }

  bool operator==(const Scheduling&) const = default;
};

bool differs_from_workers(int32_t tid) { return Scheduling(tid) != Scheduling(sysmon::tid()); }

// Only a thread itself can read its own.
struct MemoryPolicy {
  long error = 0;
  int mode = 0;
  std::array<uint64_t, 16> nodes{};

  static void read(void* into) {
    auto& policy = *static_cast<MemoryPolicy*>(into);
    policy.error = sys::call(SYS_get_mempolicy, &policy.mode, policy.nodes.data(),
                             8 * sizeof policy.nodes, nullptr, 0);
  }

  bool operator==(const MemoryPolicy&) const = default;
};

bool has_memory_policy_of_workers() {
  MemoryPolicy own;
  MemoryPolicy theirs;
  MemoryPolicy::read(&own);
  sysmon::run(MemoryPolicy::read, &theirs);
  return own.error == 0 && own == theirs;
}

// `is_so` says whether a thread has what the call asks for.
template <class IsSo>
long change_scheduling(const Call& call, size_t tid_index, IsSo is_so) {
  const Fiber* fiber = find_thread_or_caller(call.arg<int32_t>(tid_index));
  if (fiber != nullptr && !fiber->is_bound() && is_so(Scheduling(stand_in_for(*fiber)))) return 0;
  return change_named_thread(call.system_call(), tid_index, differs_from_workers);
}

bool has_priority(const Scheduling& thread, const sched_param* given) {
  sched_param wanted{};
  return read_user(wanted, given) && thread.attributes.size != 0 &&
         static_cast<uint32_t>(wanted.sched_priority) == thread.attributes.priority;
}

}  // namespace

// Another thread may be changing this one's scheduling. It does so and then looks at the binding,
// so we end the binding and then look at the scheduling again.
bool end_binding_if_restored(Fiber& fiber) {
  using namespace kernel_state;  // NOLINT(google-build-using-namespace)
  if (!fiber.is_bound() || (of(fiber) & ~(kRestorable | kNeedNoBinding)) != 0) return false;
  go_home();
  const int32_t tid = this_machine().tid();
  const bool had_policy = (of(fiber) & kMemoryPolicy) != 0;
  if (differs_from_workers(tid) || (had_policy && !has_memory_policy_of_workers()) ||
      !homes::mark_unbound(fiber, kRestorable, kNeedNoBinding)) {
    return false;
  }
  return !differs_from_workers(tid) ||
         homes::mark_bound(fiber, kAffinity | kScheduling).home == nullptr;
}

long shim_sched_setaffinity(Call& call) {
  return change_scheduling(call, 0, [&](const Scheduling& thread) {
    CpuMask wanted{};
    const size_t size = std::min<size_t>(call.arg<unsigned>(1), sizeof wanted);
    return copy_user(&wanted, call.arg<const void*>(2), size) && thread.cpus == wanted;
  });
}

long shim_sched_setscheduler(Call& call) {
  return change_scheduling(call, 0, [&](const Scheduling& thread) {
    return call.arg<uint32_t>(1) == thread.attributes.policy && thread.attributes.flags == 0 &&
           has_priority(thread, call.arg<const sched_param*>(2));
  });
}

long shim_sched_setparam(Call& call) {
  return change_scheduling(call, 0, [&](const Scheduling& thread) {
    return has_priority(thread, call.arg<const sched_param*>(1));
  });
}

long shim_sched_setattr(Call& call) {
  return change_named_thread(call.system_call(), 0, differs_from_workers);
}

long shim_setpriority(Call& call) {
  if (call.arg<int>(0) != PRIO_PROCESS) return pass(call);  // it reaches every M
  return change_scheduling(call, 1, [&](const Scheduling& thread) {
    return thread.attributes.size != 0 && thread.attributes.policy == SCHED_OTHER &&
           call.arg<int>(2) == thread.attributes.nice;
  });
}

long shim_ioprio_set(Call& call) {
  if (call.arg<int>(0) != kIoPriorityOfThread) return pass(call);
  return change_scheduling(
      call, 1, [&](const Scheduling& thread) { return call.arg<int>(2) == thread.io_priority; });
}

}  // namespace weft
