#include "shims/signal/kernel_queue.h"

#include "core/base/lines.h"
#include "shims/signal/pending.h"

namespace weft::signals {
// Only /proc tells a thread's own pending signals from the process's. Without it, any may be.
SignalSet pending_for_thread(int32_t tid) {
  Text<40> path;
  path << "/proc/self/task/" << tid << "/status";
  SignalSet set = 0;
  const bool is_known = for_each_line(path.c_str(), [&](std::string_view line) {
    if (take_prefix(line, "SigPnd:\t")) set = parse_signal_set(line);
  });
  if (is_known) return set;
  return tid == this_machine().tid() ? pending_in_kernel() : ~kCaught;
}

void queue_in_kernel(const SignalInfo& info) {
  const FullSignalInfo full{info};
  sys::call(SYS_rt_tgsigqueueinfo, fibers.pid(), this_machine().tid(), info.signal, &full);
}

SignalSet move_to_kernel(Fiber& fiber, SignalSet set) {
  SignalState& state = state_of(fiber);
  queue_caught(fiber);
  SignalSet moved = 0;
  const Locked locked(lock);
  for (SignalInfo info; state.pending.pop(set, info) || process.pending.pop(set, info);) {
    queue_in_kernel(info);
    moved |= bit_of(info.signal);
  }
  state.places.note_moved_to_kernel(moved);
  return moved;
}

void take_back(Fiber& fiber, SignalSet set) {
  SignalState& state = state_of(fiber);
  const Locked locked(lock);
  state.places.note_taken_back(set);
  for (SignalInfo info;
       set != 0 && take_from_kernel(pending_for_thread(this_machine().tid()) & set, info);) {
    std::ignore = state.pending.push(info);
  }
}

SignalSet owed_to_signalfd(Fiber& fiber) {
  const SignalState& state = state_of(fiber);
  return state.pending.set() & ~state.mask.acceptable() & process.read_by_signalfd.load(relaxed);
}

void sync_home_mask(Fiber& fiber) {
  Machine& machine = this_machine();
  if (machine.role() != Role::home) return;
  const SignalState& state = state_of(fiber);
  const SignalSet directed = machine.tid() == fibers.pid() ? ~0UL : state.places.directed();
  const SignalSet wanted = fiber.is_bound() ? directed & ~state.mask.blocked() & ~kCaught : 0;
  const SignalSet open = unblocked_on(machine).load();
  if (const SignalSet closing = open & ~wanted) {
    sys::set_signal_mask(SIG_BLOCK, closing);
    unblocked_on(machine).fetch_and(~closing);
  }
  SignalSet opening = wanted & ~open;
  if (state.places.has_caught()) opening &= ~area_of(fiber).caught.occupied();
  if (opening != 0) {
    unblocked_on(machine).fetch_or(opening);
    sys::set_signal_mask(SIG_UNBLOCK, opening);
  }
}

}  // namespace weft::signals
