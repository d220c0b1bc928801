// No lost signals. `unwatched` holds those that weft has stopped watching for, because they are on
// offer or because nobody accepts them. Each side writes, and then reads what the other wrote:
//   router:  set the bit in `unwatched`    fence all threads    look for a taker again
//   fiber:   unblock or await the signal                        read `unwatched`
// The bit can outlast its signal, which a signalfd may read and SIG_IGN discard. So the fiber takes
// it as an offer in any case, and the end of that offer clears it.
#include "shims/signal/router.h"

#include <cerrno>

#include "core/poll/signal_watch.h"
#include "core/sched/wake.h"
#include "core/threads/fence.h"
#include "core/threads/machines.h"
#include "core/threads/sysmon_mailbox.h"
#include "shims/report/report.h"
#include "shims/signal/kernel_queue.h"
#include "shims/signal/pending.h"
#include "shims/signal/samples.h"
#include "shims/task/threads.h"

namespace weft::signals {
namespace {

// The kernel sends these to the thread that is using the CPU.
constexpr SignalSet kForRunning = kSamples | bit_of(SIGXCPU);

// The signal has been queued for this fiber, or for the process if that is null. See signalfd.h.
void tell_signalfd_readers(Fiber* fiber, int signal) {
  lock.assert_held();
  if ((caught_for_signalfd.load(relaxed) & bit_of(signal)) == 0) return;
  const auto restart_read = [](Fiber& reader) {
    if (state_of(reader).signalfd_read.outdate()) interrupt(reader, kSignal);
  };
  fiber != nullptr ? restart_read(*fiber) : fibers.for_each(restart_read);
}

void end_offer(SignalState& state, SignalSet set) {
  lock.assert_held();
  state.places.end_offer(set);
  process.unwatched.fetch_and(~set);
  update_watch();
  if ((process.pending.set() & set) != 0) signal_watch::look_soon();
}

bool accepts(Fiber* fiber, SignalSet bit) {
  if (fiber == nullptr) return false;
  const SignalState& state = state_of(*fiber);
  return state.life.is_open() && (state.mask.acceptable() & bit) != 0;
}

// One at random of those that hold a P, or that have none and are not waiting.
Fiber* find_running_taker(SignalSet bit) {
  Fiber* chosen = nullptr;
  uint32_t candidates = 0;
  const auto consider = [&](const Machine* machine) {
    Fiber* running = machine != nullptr ? machine->fiber() : nullptr;
    if (accepts(running, bit) && this_machine().random.below(++candidates) == 0) chosen = running;
  };
  for (const Processor& processor : processors) consider(processor.machine.load());
  for (const Machine& machine : machines) {
    const Fiber* fiber = machine.runs_one_fiber() ? machine.fiber() : nullptr;
    if (fiber != nullptr && !fiber->parking.is_asleep() && !machine.call.read().in_call())
      consider(&machine);
  }
  return chosen;
}

Fiber* find_taker(SignalSet bit) {
  if (Fiber* running = (bit & kForRunning) != 0 ? find_running_taker(bit) : nullptr) return running;
  if (Fiber* main = fibers.main(); accepts(main, bit)) return main;
  if (!accepts(process.last_taker, bit)) {
    process.last_taker = fibers.find_if([bit](Fiber& fiber) { return accepts(&fiber, bit); });
  }
  return process.last_taker;
}

long send_locked(Fiber& target, const SignalInfo& info) {
  lock.assert_held();
  SignalState& state = state_of(target);
  const SignalSet bit = bit_of(info.signal);
  if (!state.life.is_open()) return 0;
  if ((state.mask.deliverable() & bit) != 0 && effect_of(info.signal) == Effect::nothing) return 0;
  if (!state.pending.push(info)) return -EAGAIN;
  tell_signalfd_readers(&target, info.signal);
  const bool for_signalfd = (process.read_by_signalfd.load(relaxed) & bit) != 0;
  if (!accepts(&target, bit) && &target != current_fiber()) fence_all_threads();
  if (accepts(&target, bit) || for_signalfd) interrupt(target, kSignal);
  return 0;
}

// For a signal that has been taken from the kernel with no fiber there. Another process may have
// aimed it at an idle home, whose tid is then in `padding`. True if it has gone to the process's
// queue.
bool queue_unclaimed(SignalInfo info) {
  Fiber* owner = find_thread(std::exchange(info.padding, 0));
  if (info.code != SI_TKILL || owner == nullptr) return process.pending.push(info);
  send_locked(*owner, info);
  return false;
}

// What the first thread sees and the offered fiber does not was sent to that thread by its tid.
void claim_for_main(SignalSet bit) {
  SignalInfo info;
  if (!take_from_kernel(bit, info)) return;
  info.padding = fibers.pid();
  if (queue_unclaimed(info)) signal_watch::look_soon();
}

void route_one(int signal) {
  const SignalSet bit = bit_of(signal);
  process.unwatched.fetch_or(bit);
  Fiber* taker = find_taker(bit);
  if (taker == nullptr) {
    fence_all_threads();
    if (taker = find_taker(bit); taker == nullptr) return;
  }
  SignalState& state = state_of(*taker);
  const Effect effect = (state.mask.awaited() & bit) != 0 ? Effect::handler : effect_of(signal);
  const bool in_kernel = (process.pending.set() & bit) == 0;
  if (effect == Effect::nothing) {
    process.pending.drop(bit);
    SignalInfo dropped;
    take_from_kernel(bit & ~kCaught, dropped);
  } else if (in_kernel && effect != Effect::handler) {
    if (effect == Effect::death) report::write_stats();
    let_kernel_act(signal);
  } else if (in_kernel && (process.missed & bit) != 0 && this_machine().tid() == fibers.pid()) {
    process.missed &= ~bit;
    claim_for_main(bit);
  } else {
    state.places.offer(bit);
    return interrupt(*taker, kSignal);
  }
  process.unwatched.fetch_and(~bit);
}

// Signals that the kernel may hold for this very thread, and so cannot be told from the process's.
SignalSet maybe_for_this_thread() {
  Fiber* fiber = current_fiber();
  if (fiber == nullptr || this_machine().role() != Role::home) return 0;
  return state_of(*fiber).places.directed() | state_of(*fiber).places.in_kernel_queue();
}

void route_pending() {
  lock.assert_held();
  for (SignalInfo info; process.caught.take(info);) {
    if (queue_unclaimed(info)) tell_signalfd_readers(nullptr, info.signal);
  }
  const SignalSet waiting =
      (pending_in_kernel() & ~maybe_for_this_thread()) | process.pending.set();
  for_each_signal(waiting & ~process.unwatched.load(relaxed), route_one);
  update_watch();
}

}  // namespace

void update_watch() {
  lock.assert_held();
  const SignalSet wanted = ~(process.unwatched.load(relaxed) | kCaught);
  if (wanted != process.watched_by_kernel) signal_watch::choose(wanted);
  process.watched_by_kernel = wanted;
}

void route() {
  if (maybe_for_this_thread() != 0) return sysmon::run([](void*) { route(); }, nullptr);
  const Locked locked(lock);
  route_pending();
}

long send(Fiber& target, int32_t tid, const SignalInfo& info) {
  const Locked locked(lock);
  // The record may have passed to another thread since find_thread(). While the fiber takes
  // signals, it cannot end without seeing our lock, so the second look is final.
  if (!state_of(target).life.is_open()) return 0;
  if (find_thread(tid) != &target) return -ESRCH;
  return send_locked(target, info);
}

void send_to_process(const SignalInfo& info) {
  process.caught.put(info);
  route();
}

bool take(Fiber& fiber, SignalSet wanted, SignalInfo& info, bool unasked) {
  SignalState& state = state_of(fiber);
  queue_caught(fiber);
  if (const SignalSet moved = state.places.in_kernel_queue() & wanted) take_back(fiber, moved);
  if (((state.pending.set() & wanted) | state.places.offered()) == 0 && !unasked) return false;
  const Locked locked(lock);
  if (state.pending.pop(wanted, info)) return true;
  const SignalSet offered = state.places.offered();
  const SignalSet sought = unasked ? wanted : offered & wanted;
  // The process's signals lie in two queues, and are due in one order.
  const bool in_both = (process.pending.set() & sought) != 0;
  const SignalSet first =
      in_both ? bit_of(first_due(sought & (process.pending.set() | pending_in_kernel()))) : sought;
  const bool found = process.pending.pop(first, info) || take_from_kernel(first & ~kCaught, info);
  if (!found) process.missed |= offered & wanted;
  // An offer stands if the fiber still accepts the signal, and either has not looked for it or has
  // left more of it pending.
  const SignalSet acceptable = state.mask.acceptable();
  const SignalSet more = found ? pending_in_kernel() | process.pending.set() : 0;
  const SignalSet standing = offered & acceptable & (more | ~sought);
  end_offer(state, (offered | (found ? bit_of(info.signal) : 0)) & ~standing);
  if ((offered & ~acceptable) != 0) route_pending();  // now, as the fiber may unblock them again
  return found;
}

bool due(Fiber& fiber) {
  SignalState& state = state_of(fiber);
  const auto has_one = [&state] { return state.places.has_chosen() || state.places.has_fault(); };
  SignalInfo& info = area_of(fiber).chosen;
  do {
    fiber.take(kSignal);
    while (!has_one() && take(fiber, state.mask.deliverable(), info)) {
      const Locked locked(lock);
      if (effect_of(info.signal) != Effect::nothing) state.places.note_chosen();
    }
    if (has_one() || owed_to_signalfd(fiber) != 0 || state.signalfd_read.is_outdated()) {
      fiber.attend_to(kSignal);
      return true;
    }
    sync_home_mask(fiber);
  } while (state.places.has_caught());  // the home may have held one
  return false;
}

void set_mask(Fiber& fiber, SignalSet mask) {
  SignalState& state = state_of(fiber);
  mask &= ~kUnblockable;
  const SignalSet opened = state.mask.blocked() & ~mask;
  state.mask.set_blocked(mask);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const SignalSet unclaimed = opened & process.unwatched.load(relaxed);
  if ((unclaimed | state.pending.set()) != 0 || fiber.is_bound()) [[unlikely]] {
    state.places.offer(unclaimed);
    fiber.attend_to(kSignal);
  }
}

void set_awaited(Fiber& fiber, SignalSet set) {
  SignalState& state = state_of(fiber);
  state.mask.set_awaited(set);
  state.places.offer(set & process.unwatched.load());
  if (set == 0) fiber.attend_to(kSignal);  // the exit gives back any offer that came too late
}

SignalSet pending_for(Fiber& fiber) {
  route();
  queue_caught(fiber);
  return state_of(fiber).pending.set() | process.pending.set() | pending_in_kernel();
}

void discard_pending(int signal) {
  const SignalSet bit = bit_of(signal);
  process.pending.drop(bit);
  fibers.for_each([bit](Fiber& fiber) {
    if (state_of(fiber).life.is_open()) state_of(fiber).pending.drop(bit);
  });
}

// A sender takes the lock and then asks whether the fiber is open. This closes it and then looks at
// the lock. So the lock is needed only if a sender may be at work, or has left something.
void end_thread(Fiber& fiber) {
  SignalState& state = state_of(fiber);
  state.life.end();
  if (fiber.is_bound()) sys::set_signal_mask(SIG_SETMASK, ~kCaught);
  queue_caught(fiber);
  if (!lock.held() && (state.pending.set() | state.places.offered()) == 0) return;
  const Locked locked(lock);
  state.pending.drop(~0UL);
  end_offer(state, state.places.offered());
}

}  // namespace weft::signals
