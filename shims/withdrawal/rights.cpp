#include "shims/withdrawal/rights.h"

#include "core/monitor/helpers.h"
#include "core/sched/binding.h"
#include "core/sched/wake.h"
#include "core/threads/homes.h"
#include "shims/kernel_state/kinds.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/signal/kernel_queue.h"
#include "shims/task/task.h"
#include "shims/task/threads.h"

namespace weft::rights {
namespace {

constinit std::atomic<bool> is_checking{false};

bool all_are_confined() {
  return fibers.find_if([](Fiber& fiber) {
    return is_live(fiber) && !kernel_state::is_confined(fiber);
  }) == nullptr;
}

bool is_in_kernel_call(const Fiber& fiber) {
  const Machine* machine = machine_running(fiber);
  return machine != nullptr && machine->call.read().in_call();
}

void become_model_for_helpers(Fiber& fiber) {
  using namespace kernel_state;  // NOLINT(google-build-using-namespace)
  go_home();
  wait_for_homes_of_ending_threads();
  // One with a working directory of its own must keep it so, or it cannot enter a mount namespace.
  const bool stays_apart = (of(fiber) & kUnshared) != 0;
  // Helpers with another table of descriptors could not serve the rest.
  if (withdrawal::main_is_alone() || task_of(fiber).io.has_own_files() ||
      !helpers::renew(stays_apart ? CLONE_FS : 0)) {
    withdrawal::request("every thread has confined itself");
  } else if (!stays_apart && homes::mark_unbound(fiber, kInherited & ~kPerfEvent, kNeedNoBinding)) {
    signals::sync_home_mask(fiber);
  }
}

}  // namespace

void check(Fiber& fiber) {
  spin_until([] { return !is_checking.exchange(true); });
  if (all_are_confined()) become_model_for_helpers(fiber);
  is_checking.store(false);
  leave_home();
}

// A call in the kernel is broken off only if every thread is in one.
void note_exit(Fiber& fiber) {
  if (!kernel_state::some_are_confined.load(relaxed) || kernel_state::is_confined(fiber) ||
      !all_are_confined()) {
    return;
  }
  const bool all_are_in_calls = fibers.find_if([](Fiber& other) {
    return is_live(other) && !is_in_kernel_call(other);
  }) == nullptr;
  fibers.for_each([&](Fiber& other) {
    if (is_live(other)) interrupt(other, all_are_in_calls ? kCheckRights | kSignal : kCheckRights);
  });
}

}  // namespace weft::rights
