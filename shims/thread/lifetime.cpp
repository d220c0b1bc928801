#include "shims/thread/lifetime.h"

#include <linux/rseq.h>
#include <linux/sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "core/arch/x86_64/start_thread.h"
#include "core/sched/binding.h"
#include "core/sched/switch.h"
#include "shims/call/above.h"
#include "shims/futex/futex.h"
#include "shims/futex/robust_list.h"
#include "shims/io/files.h"
#include "shims/kernel_state/kinds.h"
#include "shims/kernel_state/real_tids.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/memory/stacks.h"
#include "shims/process/exec.h"
#include "shims/process/fork.h"
#include "shims/seccomp/filters.h"
#include "shims/signal/signal.h"
#include "shims/task/thread_block.h"
#include "shims/task/threads.h"
#include "shims/thread/scheduling.h"
#include "shims/withdrawal/rights.h"
#include "shims/withdrawal/switch_off.h"

namespace weft {
namespace {

constexpr uint64_t kRequiredFlags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD;
// Without these, it has a working directory or descriptors of its own, which takes a kernel thread.
constexpr uint64_t kUsualFlags = CLONE_FS | CLONE_FILES;
constexpr uint64_t kOptionalFlags =
    kUsualFlags | CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID |
    CLONE_CHILD_CLEARTID | CLONE_DETACHED | CLONE_IO | CLONE_PTRACE | CLONE_UNTRACED | CLONE_PARENT;

void inherit(Task& task, const Task& creator) {
  std::construct_at(&task);
  task.signals.mask.set_blocked(creator.signals.mask.blocked());
  task.identity = creator.identity;
  task.io.set_own_files(creator.io.has_own_files());
}

// False if the child cannot have the kernel state that it would inherit.
bool inherit_kernel_state(Fiber& child, const Fiber& creator, uint64_t flags) {
  const uint64_t unshared = kUsualFlags & ~flags;
  const uint32_t kinds =
      kernel_state::passed_on_by(creator) | (unshared != 0 ? kernel_state::kUnshared : 0U);
  if (kinds == 0) [[likely]] {
    return true;
  }
  if ((unshared & CLONE_FILES) != 0) {
    task_of(child).io.set_own_files(true);
    files::before_fork();
  }
  return bind_to_copy_of_caller(child, kinds, static_cast<long>(unshared));
}

long start_thread(const Call& call, const clone_args& args) {
  if ((args.flags & ~kOptionalFlags) != kRequiredFlags || args.set_tid_size != 0) [[unlikely]] {
    if ((args.flags & kRequiredFlags) != kRequiredFlags) return -EINVAL;
    return withdrawal::before_call("a clone asks for more than a fiber has",
                                   withdrawal::Term::for_good);
  }
  Fiber& creator = this_fiber();
  if (creator.home() != nullptr) follow_outside_changes_now_and_then(creator);
  Fiber* fiber = create_fiber();
  if (fiber == nullptr) return -EAGAIN;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (withdrawal::pending.leader.load(relaxed) != nullptr) [[unlikely]] {
    discard_fiber(*fiber);
    creator.attend_to(kPreempt);
    return kRestartAlways;
  }
  Task& task = task_of(*fiber);
  inherit(task, task_of(creator));
  if (!inherit_kernel_state(*fiber, creator, args.flags)) {
    discard_fiber(*fiber);
    return -EAGAIN;
  }
  // A thread that is not glibc's must be known by the same tid to its creator and to itself.
  const bool is_raw =
      (args.flags & CLONE_PARENT_SETTID) == 0 || !above::is_glibcs_own_call(call.call_site());
  const auto id = static_cast<uint32_t>(is_raw ? real_tids::known_tid(*fiber) : fiber->id());
  auto* parent_word = reinterpret_cast<uint32_t*>(args.parent_tid);
  auto* child_word = reinterpret_cast<uint32_t*>(args.child_tid);
  if ((args.flags & CLONE_PARENT_SETTID) != 0) std::ignore = write_user(parent_word, id);
  if ((args.flags & CLONE_CHILD_SETTID) != 0) std::ignore = write_user(child_word, id);
  task.identity.set_exit_word((args.flags & CLONE_CHILD_CLEARTID) != 0 ? child_word : nullptr);

  // The child returns from the same call, with 0.
  const uintptr_t block =
      (args.flags & CLONE_SETTLS) != 0 ? args.tls : creator.program_thread_pointer();
  const uintptr_t stack_top = args.stack != 0 ? args.stack + args.stack_size : call.stack_pointer();
  Frame& frame = fiber->begin(stacks::assign(*fiber, {args.stack, stack_top}, block));
  frame = call;
  frame.set_result(0);
  frame.set_stack_pointer(stack_top);

  task.signals.life.begin();
  live_threads.note_start();
  if (exec::holds_others.load()) fiber->attend_to(kFullExit);  // exec may have missed it
  launch(*fiber, &frame, thread_block::give(*fiber, block));
  return id;
}

}  // namespace

void adopt_main_thread(Fiber& main, uint32_t* tid_word) {
  Task& task = *std::construct_at(&task_of(main));
  Identity::Name name{};
  sys::call(SYS_prctl, PR_GET_NAME, name.data());
  task.identity.rename(name);
  sys::call(SYS_prctl, PR_GET_TID_ADDRESS, &tid_word);  // the program may have named another
  task.identity.set_exit_word(tid_word);
  // Or the kernel would clear the word again when the first thread ends. By then the block may be
  // another thread's.
  sys::call(SYS_set_tid_address, nullptr);
  live_threads.begin_with_main();
}

void announce_exit(Fiber& fiber) {
  uint32_t* word = task_of(fiber).identity.exit_word();
  if (word != nullptr && write_user(word, 0U)) futex::wake_joiner(word);
}

long shim_clone(Call& call) {
  const clone_args args = arguments_of_clone(call.system_call());
  return (args.flags & CLONE_THREAD) != 0 ? start_thread(call, args) : start_process(call, args);
}

long shim_clone3(Call& call) {
  if (filters::refuses(SYS_clone3)) [[unlikely]] {
    return pass_quick(call.system_call());
  }
  clone_args args{};
  const auto size = call.arg<size_t>(1);
  if (size > kPageSize) return -E2BIG;
  if (size < CLONE_ARGS_SIZE_VER0) return -EINVAL;
  const auto* given = call.arg<const clone_args*>(0);
  if (!(size >= sizeof args ? read_user(args, given) : copy_user(&args, given, size)))
    return -EFAULT;
  for (size_t at = sizeof args; at < size; ++at) {
    char unknown = 0;
    if (!read_user(unknown, call.arg<const char*>(0) + at)) return -EFAULT;
    if (unknown != 0) return -E2BIG;
  }
  if ((args.stack == 0) != (args.stack_size == 0)) return -EINVAL;
  if ((args.flags & CLONE_THREAD) == 0) return start_process(call, args);
  return args.exit_signal != 0 ? -EINVAL : start_thread(call, args);
}

long shim_exit(Call& call) {
  Fiber& fiber = this_fiber();
  signals::end_thread(fiber);
  robust::release_all(fiber);
  rights::note_exit(fiber);
  switch_off::remind();
  if (live_threads.note_exit(fiber)) shim_exit_group(call);
  exit_fiber();
}

long shim_set_tid_address(Call& call) {
  this_task().identity.set_exit_word(call.arg<uint32_t*>(0));
  return real_tids::known_tid(this_fiber());
}

long shim_sched_yield(Call&) { return yield() ? 0 : sys::call(SYS_sched_yield); }

// An M has its one registration, so the kernel refuses a call that only asks whether it has rseq.
long shim_rseq(Call& call) {
  const bool registers = call.arg(0) != 0 && call.arg<unsigned>(1) != 0 &&
                         (call.arg<int>(2) & RSEQ_FLAG_UNREGISTER) == 0;
  return registers ? withdrawal::before_call(kOwnRseq, withdrawal::Term::for_good)
                   : pass_quick(call.system_call());
}

}  // namespace weft
