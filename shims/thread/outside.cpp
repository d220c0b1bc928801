#include "shims/thread/outside.h"

#include "core/sched/wake.h"
#include "core/threads/machines.h"
#include "shims/kernel_state/kinds.h"
#include "shims/signal/kernel_queue.h"
#include "shims/signal/pending.h"
#include "shims/signal/signal.h"
#include "shims/thread/scheduling.h"

namespace weft::outside {
namespace {

// Those that wait on the home, although weft has not put them there or been told to expect them.
SignalSet unexpected_signals(Fiber& fiber, const Machine& home) {
  const SignalPlaces& places = signals::state_of(fiber).places;
  return signals::pending_for_thread(home.tid()) & ~signals::kCaught & ~places.directed() &
         ~places.in_kernel_queue();
}

// The first thread watches for its own signals.
void look_at_bound(Fiber& fiber, Machine& home, bool for_signals) {
  if (should_look_at_binding(fiber)) fiber.attend_to(kMayUnbind);
  const SignalSet aimed =
      for_signals && home.tid() != fibers.pid() ? unexpected_signals(fiber, home) : 0;
  if (aimed == 0) return;
  home.thread.add_kernel_state(kernel_state::kDirectedSignal);
  signals::state_of(fiber).places.add_directed(aimed);
  interrupt(fiber, kSignal);
}

}  // namespace

void look_at_homes(bool for_signals) {
  for (Machine& home : machines) {
    Fiber* fiber = home.mailbox.owner();
    const bool is_first = home.tid() == fibers.pid();
    if (fiber == nullptr ||
        !(is_first || (home.thread.kernel_state() & kernel_state::kRealTid) != 0))
      continue;
    if (fiber->is_bound()) {
      look_at_bound(*fiber, home, for_signals);
    } else if ((for_signals && !is_first) || differs_from_workers(home.tid())) {
      home.mailbox.ask_to_look();
      home.sleeper.wake();
    }
  }
}

void look_at_own_home(Machine& home) {
  Fiber* fiber = home.mailbox.owner();
  if (fiber == nullptr) return;
  follow_outside_changes(*fiber);
  if (home.tid() == fibers.pid() || signals::pending_in_kernel() == 0) return;
  for_each_signal(unexpected_signals(*fiber, home),
                  [fiber](int signal) { signals::expect_from_kernel(*fiber, signal); });
}

}  // namespace weft::outside
