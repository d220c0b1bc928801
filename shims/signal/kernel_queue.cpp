#include "shims/signal/kernel_queue.h"

#include "core/base/lines.h"
#include "shims/signal/process_signals.h"
#include "shims/signal/signalfd.h"

namespace weft::signals {
namespace {

// Only /proc tells a thread's own pending signals from the process's.
SignalSet pending_for_this_thread() {
  SignalSet set = 0;
  for_each_line("/proc/thread-self/status", [&](std::string_view line) {
    if (take_prefix(line, "SigPnd:\t")) set = parse_signal_set(line);
  });
  return set;
}

}  // namespace

void adopt_pending(Fiber& main) {
  adopt_signalfds(task_of(main).mask.load());
  SignalSet pending = 0;
  sys::call(SYS_rt_sigpending, &pending, sizeof pending);
  if (pending != 0) unspill(main, pending);
  main.attend_to(kSignal);
}

void queue_in_kernel(const SignalInfo& info) {
  const FullSignalInfo full{info};
  sys::call(SYS_rt_tgsigqueueinfo, fibers.pid(), this_machine().tid.load(), info.signal, &full);
}

SignalSet spill(Fiber& fiber, SignalSet set) {
  empty_inbox(fiber);
  SignalSet moved = 0;
  const Locked locked(lock);
  for (SignalInfo info; task_of(fiber).pending.pop(set, info) || process.pending.pop(set, info);) {
    queue_in_kernel(info);
    moved |= bit_of(info.signal);
  }
  task_of(fiber).spilled |= moved;
  return moved;
}

void unspill(Fiber& fiber, SignalSet set) {
  Task& task = task_of(fiber);
  const Locked locked(lock);
  task.spilled &= ~set;
  for (SignalInfo info; set != 0 && take_from_kernel(pending_for_this_thread() & set, info);) {
    std::ignore = task.pending.push(info);
  }
}

SignalSet owed_to_signalfd(Fiber& fiber) {
  const Task& task = task_of(fiber);
  return task.pending.set() & task.mask.load(relaxed) & ~task.awaited.load(relaxed) &
         process.read_by_signalfd.load(relaxed);
}

void sync_home_mask(Fiber& fiber) {
  Machine& machine = this_machine();
  if (machine.role != Role::home || !fiber.bound.load(relaxed)) return;
  const Task& task = task_of(fiber);
  const SignalSet directed =
      machine.tid.load(relaxed) == fibers.pid() ? ~0UL : task.directed.load();
  const SignalSet wanted = directed & ~task.mask.load(relaxed) & ~kCaught;
  const SignalSet open = machine.unblocked_signals.load();
  if (const SignalSet closing = open & ~wanted) {
    set_kernel_mask(SIG_BLOCK, closing);
    machine.unblocked_signals.fetch_and(~closing);
  }
  SignalSet opening = wanted & ~open;
  if (task.has_inbox_mail.load()) opening &= ~area_of(fiber).inbox.occupied();
  if (opening != 0) {
    machine.unblocked_signals.fetch_or(opening);
    set_kernel_mask(SIG_UNBLOCK, opening);
  }
}

}  // namespace weft::signals
