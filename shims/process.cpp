#include "shims/process.h"

#include <sys/prctl.h>

#include <memory>

#include "core/descriptors.h"
#include "core/home.h"
#include "core/start_thread.h"
#include "shims/open_file.h"
#include "shims/report.h"
#include "shims/shared_memory.h"
#include "shims/signal_frame.h"
#include "shims/signal_spill.h"

namespace weft {
namespace {

constinit int parent_death_signal = 0;

// All that the child needs: it may not look at the parent's state, which goes on changing.
struct Birth {
  uint64_t flags;
  std::array<char, 16> name;
  uint64_t timer_slack;
  signals::Actions actions;
  signals::Context context;
};

void child_main(Birth* birth) {
  const uint64_t flags = birth->flags;
  if ((flags & CLONE_VM) == 0) solo::withdraw(this_machine());
  set_machine_base(process_hooks.bypass);
  if ((flags & CLONE_SIGHAND) == 0) {
    signals::restore_actions(birth->actions, (flags & CLONE_CLEAR_SIGHAND) != 0);
  }
  sys::call(SYS_prctl, PR_SET_NAME, birth->name.data());
  if (birth->timer_slack != 0) sys::call(SYS_prctl, PR_SET_TIMERSLACK, birth->timer_slack);
  if ((flags & (CLONE_VM | CLONE_FILES)) == 0) {
    files::close_hidden_in_child();
    own::close_all();
  }
  if ((flags & CLONE_VM) == 0) process_hooks.after_fork(true);
  signals::resume_natively(birth->context);
}

// A child that runs beside its parent in the same memory must not use the fiber's side area.
Birth& prepare_birth(Fiber& fiber, const Call& call, const clone_args& args) {
  const uintptr_t stack_top = args.stack != 0 ? args.stack + args.stack_size : call.rsp;
  const bool concurrent = (args.flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM;
  const uintptr_t top =
      concurrent ? stack_top - kRedZone : sys::word(std::to_address(fiber.side().scratch.end()));
  Birth& birth = *(reinterpret_cast<Birth*>(top & -16UL) - 1);
  const Task& task = task_of(fiber);
  birth.flags = args.flags;
  birth.name = task.name;
  birth.timer_slack = task.timer_slack;
  birth.context = signals::make_context(fiber, call, task.mask.load(relaxed));
  birth.context.registers.rax = 0;
  birth.context.registers.rsp = sys::word(stack_top);
  if (concurrent) {
    birth.context.vectors = nullptr;
    birth.context.stack = {nullptr, SS_DISABLE, 0};
  }
  const Locked locked(signals::lock);
  birth.actions = signals::actions;
  return birth;
}

long clone_process(const Call& call, clone_args args, unsigned exit_signal) {
  Birth& birth = prepare_birth(this_fiber(), call, args);
  const long stack =
      sys::word(prepare_stack(reinterpret_cast<std::byte*>(&birth), child_main, &birth));
  const sys::SignalsBlocked until_the_child_has_left_weft;
  if (call.number() != SYS_clone3) {
    return weft_clone(SYS_clone, sys::word(args.flags | exit_signal), stack,
                      sys::word(args.parent_tid), sys::word(args.child_tid), sys::word(args.tls));
  }
  args.stack_size = 16;
  args.stack = stack - args.stack_size;
  return weft_clone(SYS_clone3, sys::word(&args), sizeof args, 0, 0, 0);
}

}  // namespace

void remember_parent_death_signal() {
  sys::call(SYS_prctl, PR_GET_PDEATHSIG, &parent_death_signal);
}

// A child's parent is the kernel thread that made it, and PR_SET_PDEATHSIG fires when that ends.
// So a fiber forks from its home; the main one, which outlives the rest, from a worker that stays.
long start_process(Call& call, const clone_args& args, unsigned exit_signal) {
  Fiber& fiber = this_fiber();
  if (!task_of(fiber).runs_cold) return kRedoCold;
  const bool copies_memory = (args.flags & CLONE_VM) == 0;
  if (!copies_memory && (args.flags & CLONE_VFORK) == 0 && args.stack == 0) return -EINVAL;
  if (!copies_memory && (args.flags & CLONE_CHILD_CLEARTID) != 0) {
    shared_memory::add(args.child_tid, sizeof(uint32_t));  // the kernel will wake this futex
  }
  if ((&fiber != fibers.main() || fiber.bound.load()) && ensure_home(fiber) != nullptr) go_home();
  this_machine().has_children = true;
  give_up_processor(call.number());
  files::before_fork();
  if (copies_memory) process_hooks.before_fork();
  // A child in the same memory may take the program's locks, and is no M: it counts as two players,
  // and for good unless the parent waits for it.
  for (int i = 0; i < 2 && !copies_memory; ++i) solo::join();
  const long result = clone_process(call, args, exit_signal);
  for (int i = 0; i < 2 && !copies_memory && (args.flags & CLONE_VFORK) != 0; ++i) solo::leave();
  if (copies_memory) process_hooks.after_fork(false);
  regain_processor();
  leave_home();
  return result;
}

long shim_fork(Call& call) {
  clone_args args{};
  if (call.number() == SYS_vfork) args.flags = CLONE_VM | CLONE_VFORK;
  return start_process(call, args, SIGCHLD);
}

// The new program gets this kernel thread's mask and pending signals.
long shim_exec(Call& call) {
  Fiber& fiber = this_fiber();
  if (fiber.needs(kSignal) && signals::due(fiber)) return kRestartAlways;
  give_up_processor(call.number());
  const SignalSet mask = task_of(fiber).mask.load(relaxed);
  const bool carries_death_signal =
      parent_death_signal != 0 && &fiber == fibers.main() && !fiber.bound.load();
  if (carries_death_signal) sys::call(SYS_prctl, PR_SET_PDEATHSIG, parent_death_signal);
  long result = 0;
  {
    const KicksHeldOff so_that_none_stays_pending;
    const sys::SignalsBlocked restores_the_mask;
    signals::show_ignored_signals(true);
    const SignalSet carried = signals::spill(fiber, mask);
    signals::set_kernel_mask(SIG_SETMASK, mask);
    result = fiber.needs(kSignal) ? kRestartAlways : pass_quick(call.system_call());
    signals::set_kernel_mask(SIG_SETMASK, ~0UL);
    signals::unspill(fiber, carried);
    signals::show_ignored_signals(false);
  }
  if (carries_death_signal) sys::call(SYS_prctl, PR_SET_PDEATHSIG, 0);
  regain_processor();
  return result;
}

long shim_exit_group(Call& call) {
  report::at_end((call.arg(0) & 0xff) != 0);
  return sys::call(SYS_exit_group, call.arg(0));
}

}  // namespace weft
