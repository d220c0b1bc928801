#include "shims/process/fork.h"

#include <sys/prctl.h>

#include "core/arch/x86_64/start_thread.h"
#include "core/base/lines.h"
#include "core/observe/stats.h"
#include "core/resources/mappings.h"
#include "core/resources/own_descriptors.h"
#include "core/sched/binding.h"
#include "core/threads/homes.h"
#include "core/threads/sysmon_mailbox.h"
#include "shims/call/above.h"
#include "shims/io/files.h"
#include "shims/kernel_state/kinds.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/memory/shared_memory.h"
#include "shims/memory/stacks.h"
#include "shims/report/report.h"
#include "shims/signal/new_program.h"
#include "shims/wait/wait_table.h"

namespace weft {
namespace {

// All that the child needs: it may not look at the parent's state, which goes on changing.
struct Birth {
  uint64_t flags;
  uintptr_t wefts_thread_pointer;
  uintptr_t programs_thread_pointer;
  int32_t thread_to_trace;  // the forking one, if it has invited a tracer
  Identity identity;
  signals::ForChild signals;
};

bool runs_beside_parent(const clone_args& args) {
  return (args.flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM;
}

// With its own memory, the child lets go of the forking M, its descriptors and its fiber.
void forget_parent(uint64_t flags) {
  doors::close_for_good();
  solo::unregister_this_thread();
  stacks::release_in_child();
  // A signal handler may be forking, and may return into an export that has the fiber in hand.
  if (this_task().signals.handlers.any_running()) mappings::keep(&this_fiber(), sizeof(Fiber));
  if ((flags & CLONE_FILES) == 0) {
    files::close_hidden_in_child();
    own::close_all();
  }
  above::after_fork(true);
  *anchor_word_in(thread_pointer()) = &no_fiber_anchor;
}

// A crash handler's helper attaches at once. Until the forking thread sleeps, the helper may find
// it on weft's stack, or be told of a trap in place of its own SIGSTOP. So that thread gets a
// start.
void let_settle(int32_t tid) {
  constexpr timespec kBetweenLooks{0, 250'000};
  constexpr int kLooks = 400;
  for (int look = 0; look < kLooks && is_running_in_kernel(tid); ++look) {
    sys::call(SYS_nanosleep, &kBetweenLooks, nullptr);
  }
}

void child_main(Birth* birth) {
  const uint64_t flags = birth->flags;
  set_thread_pointer(birth->wefts_thread_pointer);
  if ((flags & CLONE_SIGHAND) == 0)
    birth->signals.restore_actions((flags & CLONE_CLEAR_SIGHAND) != 0);
  sys::call(SYS_prctl, PR_SET_NAME, birth->identity.name().data());
  if (const uint32_t slack = birth->identity.timer_slack()) {
    sys::call(SYS_prctl, PR_SET_TIMERSLACK, slack);
  }
  if ((flags & CLONE_VM) == 0) forget_parent(flags);
  if (birth->thread_to_trace != 0) let_settle(birth->thread_to_trace);
  birth->signals.resume(birth->programs_thread_pointer);
}

// The child's first stack lies below the result. One that runs beside its parent must not use the
// fiber's side area for that.
Birth& prepare_birth(Fiber& fiber, const Call& call, const clone_args& args) {
  const uintptr_t stack_top = args.stack != 0 ? args.stack + args.stack_size : call.stack_pointer();
  const uintptr_t top =
      runs_beside_parent(args) ? stack_top - kRedZone : sys::word(&fiber.side().scratch + 1);
  Birth& birth = *(reinterpret_cast<Birth*>(top & -16UL) - 1);
  birth.flags = args.flags;
  birth.programs_thread_pointer =
      (args.flags & CLONE_SETTLS) != 0 ? args.tls : fiber.program_thread_pointer();

  birth.wefts_thread_pointer = thread_pointer();
  birth.thread_to_trace = this_machine().expects_tracer ? this_machine().tid() : 0;
  birth.identity = task_of(fiber).identity;
  Frame first = call;
  first.set_result(0);
  first.set_stack_pointer(stack_top);
  birth.signals.capture(fiber, first, runs_beside_parent(args));
  return birth;
}

long clone_process(const Call& call, const clone_args& args) {
  Birth& birth = prepare_birth(this_fiber(), call, args);
  const uintptr_t stack = prepare_stack(&birth, child_main, &birth);
  const sys::SignalsBlocked until_the_child_has_left_weft;
  // The program's own kind of call, as a filter may tell them apart.
  if (call.number() == SYS_clone3) return start_by_clone3(args, stack);
  return call.number() == SYS_clone ? start_by_clone(args, stack)
                                    : start_by_fork(call.number(), stack);
}

// A child in the same memory may take the program's locks, but it is no M and has no restartable
// sequences. So solo mode must be off while it lives, which takes two players.
//
// The doors must not take it for a fiber either. A vfork child that keeps its parent's thread block
// is safe, as the fiber that this names is inside weft. For any other they close.
long clone_sharing_memory(const Call& call, const clone_args& args) {
  // The child of posix_spawn takes no lock.
  const bool may_take_locks =
      call.number() != SYS_clone3 || !above::is_glibcs_own_call(call.call_site());
  const PatchesHeldOff as_the_child_has_no_handler_of_wefts;
  if (may_take_locks) {
    ++wait_table::kernel_takes_part;
    sysmon::watch_child();
  }
  if (runs_beside_parent(args)) {  // nobody will tell us when it has gone
    above::forbid_patching();
    solo::rule_out();
    doors::close();
    stats::count_hindrance(stats::Hindrance::shared_memory_child);
  }
  const bool has_other_block = (args.flags & CLONE_SETTLS) != 0 || this_fiber().has_foreign_block();
  const std::array<solo::Player, 2> child;
  if (has_other_block) doors::close();
  const long result = clone_process(call, args);
  if (has_other_block) doors::open();
  if (may_take_locks && (!runs_beside_parent(args) || result < 0)) {
    sysmon::stop_watching_child();
    --wait_table::kernel_takes_part;
    wait_table::wake_outdated();
  }
  return result;
}

long clone_copying_memory(const Call& call, const clone_args& args) {
  above::before_fork();
  const long result = clone_process(call, args);
  above::after_fork(false);
  return result;
}

// A child's parent is the kernel thread that made it: that one may trace it, and its end sends the
// parent-death signal. So a fiber forks from its home, or failing that from a worker that stays.
long clone_from_home(Call& call, const clone_args& args) {
  homes::ensure(this_fiber());
  const HomeVisit visit;
  this_machine().thread.add_kernel_state(kernel_state::kChildren);
  const WithoutProcessor may_block(call.number());
  files::before_fork();
  if ((args.flags & CLONE_FILES) != 0) files::note_shared_table();
  return (args.flags & CLONE_VM) == 0 ? clone_copying_memory(call, args)
                                      : clone_sharing_memory(call, args);
}

}  // namespace

long start_process(Call& call, const clone_args& args) {
  if (runs_beside_parent(args) && args.stack == 0) return -EINVAL;
  if ((args.flags & CLONE_VM) != 0 && (args.flags & CLONE_CHILD_CLEARTID) != 0) {
    shared_memory::add(args.child_tid, sizeof(uint32_t));  // the kernel will wake this futex
  }
  const long result = clone_from_home(call, args);
  // weft's own threads count against the limits on processes.
  const bool makes_way = result == -EAGAIN && withdrawal::main_is_alone() &&
                         withdrawal::request("the kernel refuses another process");
  return makes_way ? kRestartAlways : result;
}

long shim_fork(Call& call) {
  clone_args args{};
  args.flags = call.number() == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0;
  args.exit_signal = SIGCHLD;
  return start_process(call, args);
}

long shim_exit_group(Call& call) {
  report::at_end((call.arg(0) & 0xff) != 0);
  return sys::call(SYS_exit_group, call.arg(0));
}

}  // namespace weft
