#include "shims/signal/samples.h"

#include "core/threads/kick.h"
#include "core/threads/machines.h"
#include "shims/signal/kernel_queue.h"
#include "shims/signal/pending.h"

namespace weft::signals {
namespace {

constinit std::atomic<SignalSet> direct{0};

// A home blocks them, so the kernel would give its samples to a worker.
size_t fibers_at_home() {
  size_t count = 0;
  for (const Machine& machine : machines) {
    count += machine.role() == Role::home && machine.fiber() != nullptr ? 1 : 0;
  }
  return count;
}

void make_workers_sync() {
  for (Machine& machine : machines) {
    Fiber* fiber = machine.role() == Role::worker ? machine.fiber() : nullptr;
    if (fiber == nullptr) continue;
    fiber->attend_to(kFullExit);
    if (fiber != current_fiber()) kick(machine, *fiber, false);
  }
}

}  // namespace

void note_sample(const SignalInfo& info) {
  const SignalSet bit = bit_of(info.signal) & kSamples;
  if (info.code != SI_KERNEL || (bit & ~direct.load(relaxed)) == 0 || fibers_at_home() != 0) return;
  samples_seen.fetch_or(bit);
  direct.fetch_or(bit);
  make_workers_sync();
}

void stop_direct_samples(int signal) {
  const SignalSet bit = bit_of(signal);
  if ((direct.load() & bit) != 0 && (direct.fetch_and(~bit) & bit) != 0) make_workers_sync();
}

void sync_sample_mask(Fiber& fiber) {
  Machine& machine = this_machine();
  if (machine.role() != Role::worker) return;
  const SignalSet wanted =
      direct.load() & ~state_of(fiber).mask.blocked() & ~process.read_by_signalfd.load(relaxed);
  const SignalSet open = unblocked_on(machine).exchange(wanted);
  if ((open & ~wanted) != 0) sys::set_signal_mask(SIG_BLOCK, open & ~wanted);
  if ((wanted & ~open) != 0) sys::set_signal_mask(SIG_UNBLOCK, wanted & ~open);
}

}  // namespace weft::signals
