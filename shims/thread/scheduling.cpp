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
#include "shims/kernel_state/withdrawal.h"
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

// For a home that the program has just changed.
bool note_scheduling_of(int32_t tid) {
  if (is_real_time(tid)) withdrawal::request(kRealTime);
  return differs_from_workers(tid);
}

// `is_so` says whether a thread has what the call asks for. Then it is made on one that is alike,
// as a filter may refuse it.
template <class IsSo>
long change_scheduling(const Call& call, size_t tid_index, IsSo is_so) {
  const Fiber* fiber = find_thread_or_caller(call.arg<int32_t>(tid_index));
  if (fiber != nullptr && fiber->home() == nullptr && is_so(Scheduling(sysmon::tid()))) {
    return pass_quick(with_tids(call.system_call(), kernel_tid));
  }
  return change_named_thread(call.system_call(), tid_index, note_scheduling_of);
}

bool has_priority(const Scheduling& thread, const sched_param* given) {
  sched_param wanted{};
  return read_user(wanted, given) && thread.attributes.size != 0 &&
         static_cast<uint32_t>(wanted.sched_priority) == thread.attributes.priority;
}

}  // namespace

bool is_real_time(int32_t tid) {
  Attributes attributes;
  sys::call(SYS_sched_getattr, tid, &attributes, sizeof attributes, 0);
  return attributes.policy == SCHED_FIFO || attributes.policy == SCHED_RR ||
         attributes.policy == SCHED_DEADLINE;
}

bool differs_from_workers(int32_t tid) { return Scheduling(tid) != Scheduling(sysmon::tid()); }

bool should_look_at_binding(const Fiber& fiber) {
  using namespace kernel_state;  // NOLINT(google-build-using-namespace)
  const Machine* home = fiber.home();
  if (home == nullptr) return false;
  const bool is_only_for_scheduling =
      (of(fiber) & ~(kAffinity | kScheduling | kNeedNoBinding)) == 0;
  return is_real_time(home->tid()) ||
         (is_only_for_scheduling && !differs_from_workers(home->tid()));
}

void follow_outside_changes(Fiber& fiber) {
  const Machine* home = fiber.home();
  if (home == nullptr || fiber.is_bound() || !differs_from_workers(home->tid())) return;
  if (kernel_state::own_changes_under_way.load() != 0) return;  // sysmon will ask again
  if (fiber.home() != home) return;                             // it has ended
  bind(fiber, kernel_state::kAffinity | kernel_state::kScheduling, "changed_from_outside");
  fiber.attend_to(kMayUnbind);  // which looks for a real-time policy too
}

void follow_outside_changes_now_and_then(Fiber& fiber) {
  Nanos& looked_at = state_of(*fiber.home()).scheduling_seen_at;
  const Nanos time = now(CLOCK_MONOTONIC_COARSE);
  if (std::exchange(looked_at, time) != time) follow_outside_changes(fiber);
}

// Another thread may be changing this one's scheduling. It does so and then looks at the binding,
// so we end the binding and then look at the scheduling again.
bool end_binding_if_restored(Fiber& fiber) {
  using namespace kernel_state;  // NOLINT(google-build-using-namespace)
  const uint32_t restorable = kRestorable | process_wide.load();
  if (!fiber.is_bound()) return false;
  if (is_real_time(fiber.home()->tid())) withdrawal::request(kRealTime);
  if ((of(fiber) & ~(restorable | kNeedNoBinding)) != 0) return false;
  go_home();
  const int32_t tid = this_machine().tid();
  const bool had_policy = (of(fiber) & kMemoryPolicy) != 0;
  if (differs_from_workers(tid) || (had_policy && !has_memory_policy_of_workers()) ||
      !homes::mark_unbound(fiber, restorable, kNeedNoBinding)) {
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
  return change_named_thread(call.system_call(), 0, note_scheduling_of);
}

long shim_get_scheduling(Call& call) {
  follow_outside_changes(this_fiber());
  if (this_fiber().is_bound()) go_home();  // its home may have seen the change first
  return shim_translate_tids(call);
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
