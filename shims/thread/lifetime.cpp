#include "shims/thread/lifetime.h"

#include <linux/sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "core/arch/x86_64/context.h"
#include "core/sched/home.h"
#include "core/sched/switch.h"
#include "shims/call/call.h"
#include "shims/futex/futex.h"
#include "shims/memory/stacks.h"
#include "shims/process/exec.h"
#include "shims/process/fork.h"
#include "shims/signal/router.h"

namespace weft {
namespace {

alignas(64) constinit solo::Atomic<uint32_t> live{0};

// A fiber cannot have a file table or a working directory of its own from birth.
constexpr uint64_t kRequiredFlags =
    CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
constexpr uint64_t kOptionalFlags = CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID |
                                    CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_DETACHED |
                                    CLONE_IO | CLONE_PTRACE | CLONE_UNTRACED | CLONE_PARENT;

void inherit(Task& task, const Task& creator) {
  std::construct_at(&task);
  task.mask.store(creator.mask.load(relaxed), relaxed);
  task.name = creator.name;
  task.timer_slack = creator.timer_slack;
  task.has_own_files = creator.has_own_files;
}

// The child returns from the same call with 0. Its frame goes where the gate would have put it.
Frame& place_frame(Fiber& fiber, const Call& call, uintptr_t stack_top) {
  const bool on_own_stack = stack_top >= fiber.stack_floor && stack_top < fiber.stack_ceiling;
  fiber.frame = on_own_stack ? reinterpret_cast<Frame*>((stack_top - kRedZone) & -16UL) - 1
                             : fiber.side_frame;
  Frame& frame = *fiber.frame = call;
  frame.rax = 0;
  frame.rsp = sys::word(stack_top);
  fiber.live_vectors = LiveVectors::none;
  return frame;
}

long start_thread(const Call& call, const clone_args& args) {
  if ((args.flags & ~kOptionalFlags) != kRequiredFlags || args.set_tid_size != 0) return -EINVAL;
  Fiber& creator = this_fiber();
  Fiber* fiber = create_fiber();
  if (fiber == nullptr) return -EAGAIN;
  Task& task = task_of(*fiber);
  inherit(task, task_of(creator));
  const bool passes_state_on = creator.bindings.load(relaxed) > task_of(creator).moot_bindings;
  if (passes_state_on && (task_of(creator).may_not_spawn || !bind_to_copy_of_caller(*fiber))) {
    discard_fiber(*fiber);
    return -EAGAIN;
  }
  const auto id = static_cast<uint32_t>(fiber->id.load(relaxed));
  auto* parent_word = reinterpret_cast<uint32_t*>(args.parent_tid);
  auto* child_word = reinterpret_cast<uint32_t*>(args.child_tid);
  if ((args.flags & CLONE_PARENT_SETTID) != 0) std::ignore = write_user(parent_word, id);
  if ((args.flags & CLONE_CHILD_SETTID) != 0) std::ignore = write_user(child_word, id);
  if ((args.flags & CLONE_CHILD_CLEARTID) != 0) task.clear_tid = child_word;
  const uintptr_t thread_block = (args.flags & CLONE_SETTLS) != 0 ? args.tls : thread_pointer();
  stacks::assign(task_of(creator), *fiber, args.stack, thread_block);
  Frame& frame =
      place_frame(*fiber, call, args.stack != 0 ? args.stack + args.stack_size : call.rsp);
  task.takes_signals.store(true, release);
  live.fetch_add(1);
  if (exec::holds_others.load()) fiber->attend_to(kFullExit);  // exec may have missed it
  launch(*fiber, &frame, thread_block);
  return id;
}

}  // namespace

uint32_t live_threads() { return live.load(); }

Fiber* find_thread(int32_t tid) {
  if (Fiber* fiber = fibers.find(tid); fiber != nullptr || tid >= kFirstFiberId) return fiber;
  for (const Machine* each = roster::first(); each != nullptr; each = each->next_in_roster) {
    if (tid <= 0 || each->role != Role::home || each->tid.load(relaxed) != tid) continue;
    return fibers.find_if([each](const Fiber& fiber) { return fiber.home.load() == each; });
  }
  return nullptr;
}

void adopt_main_thread(Fiber& main, SignalSet mask, uint32_t* tid_word) {
  Task& task = *std::construct_at(&task_of(main));
  size_t size = 0;
  task.mask = mask;
  sys::call(SYS_sigaltstack, nullptr, &task.signal_stack);
  task.signal_stack.ss_flags &= ~SS_ONSTACK;
  sys::call(SYS_get_robust_list, 0, &task.robust_list, &size);
  sys::call(SYS_prctl, PR_GET_NAME, task.name.data());
  task.clear_tid = tid_word;
  task.takes_signals.store(true);
  live.store(1);
}

void announce_exit(Fiber& fiber) {
  uint32_t* word = task_of(fiber).clear_tid;
  if (word != nullptr && write_user(word, 0U)) futex::wake_joiner(word);
}

long shim_clone(Call& call) {
  const auto flags = call.arg<uint32_t>(0);
  const clone_args args{.flags = flags & ~CSIGNAL,
                        .pidfd = 0,
                        .child_tid = call.arg<uint64_t>(3),
                        .parent_tid = call.arg<uint64_t>(2),
                        .exit_signal = 0,
                        .stack = call.arg<uint64_t>(1),
                        .stack_size = 0,
                        .tls = call.arg<uint64_t>(4),
                        .set_tid = 0,
                        .set_tid_size = 0,
                        .cgroup = 0};
  if ((flags & CLONE_THREAD) != 0) return start_thread(call, args);
  return start_process(call, args, flags & CSIGNAL);
}

long shim_clone3(Call& call) {
  clone_args args{};
  const auto size = call.arg<size_t>(1);
  if (size > sys::kPageSize) return -E2BIG;
  if (size < CLONE_ARGS_SIZE_VER0) return -EINVAL;
  const auto* given = call.arg<const clone_args*>(0);
  if (!(size >= sizeof args ? read_user(args, given) : copy_user(&args, given, size)))
    return -EFAULT;
  if ((args.stack == 0) != (args.stack_size == 0)) return -EINVAL;
  if ((args.flags & CLONE_THREAD) == 0) return start_process(call, args, 0);
  return args.exit_signal != 0 ? -EINVAL : start_thread(call, args);
}

long shim_exit(Call& call) {
  Fiber& fiber = this_fiber();
  signals::withdraw(fiber);
  futex::release_owned(fiber);
  if (live.fetch_add(-1) == 1) shim_exit_group(call);
  exit_fiber();
}

long shim_set_tid_address(Call& call) {
  this_task().clear_tid = call.arg<uint32_t*>(0);
  return this_fiber().id.load(relaxed);
}

long shim_sched_yield(Call&) { return yield() ? 0 : sys::call(SYS_sched_yield); }

long shim_unavailable(Call&) { return -ENOSYS; }

}  // namespace weft
