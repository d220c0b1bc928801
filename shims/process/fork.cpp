#include "shims/process/fork.h"

#include <sys/prctl.h>

#include <memory>

#include "core/arch/x86_64/start_thread.h"
#include "core/resources/own_descriptors.h"
#include "core/sched/home.h"
#include "shims/io/files.h"
#include "shims/memory/shared_memory.h"
#include "shims/report/report.h"
#include "shims/signal/handler_frame.h"

namespace weft {
namespace {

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

// A child in the same memory may take the program's locks, and is no M. So it must never be the one
// player of solo mode, and counts as two.
long clone_sharing_memory(const Call& call, const clone_args& args, unsigned exit_signal) {
  if ((args.flags & CLONE_VFORK) == 0) solo::rule_out();  // nobody will tell us when it has gone
  const std::array<solo::Player, 2> child;
  return clone_process(call, args, exit_signal);
}

long clone_copying_memory(const Call& call, const clone_args& args, unsigned exit_signal) {
  process_hooks.before_fork();
  const long result = clone_process(call, args, exit_signal);
  process_hooks.after_fork(false);
  return result;
}

}  // namespace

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
  const long result = copies_memory ? clone_copying_memory(call, args, exit_signal)
                                    : clone_sharing_memory(call, args, exit_signal);
  regain_processor();
  leave_home();
  return result;
}

long shim_fork(Call& call) {
  clone_args args{};
  if (call.number() == SYS_vfork) args.flags = CLONE_VM | CLONE_VFORK;
  return start_process(call, args, SIGCHLD);
}

long shim_exit_group(Call& call) {
  report::at_end((call.arg(0) & 0xff) != 0);
  return sys::call(SYS_exit_group, call.arg(0));
}

}  // namespace weft
