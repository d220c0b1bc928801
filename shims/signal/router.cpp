// No lost signals. `unwatched` holds those that sysmon has stopped polling for, because they are on
// offer or because nobody accepts them. Each side writes, and then reads what the other wrote:
//   router:  set the bit in `unwatched`    fence all threads    look for a taker again
//   fiber:   unblock or await the signal                        read `unwatched`
// The bit can outlast its signal, which a signalfd may read and SIG_IGN discard. So the fiber takes
// it as an offer in any case, and the end of that offer clears it.
#include "shims/signal/router.h"

#include <cerrno>
#include <memory>
#include <tuple>

#include "core/monitor/sysmon.h"
#include "core/poll/netpoll.h"
#include "core/sched/park.h"
#include "core/threads/kick.h"
#include "shims/report/report.h"
#include "shims/seccomp/filters.h"
#include "shims/signal/kernel_queue.h"
#include "shims/signal/process_signals.h"
#include "shims/signal/signalfd.h"

namespace weft::signals {
namespace {

// The kernel sends these to the thread that is using the CPU.
constexpr SignalSet kForRunning = bit_of(SIGPROF) | bit_of(SIGVTALRM) | bit_of(SIGXCPU);

void update_watch() {
  if (filters::so_far().forbids(filters::kWatchingSignals)) return;
  const SignalSet wanted = ~(process.unwatched.load(relaxed) | kCaught);
  if (wanted != process.watched_by_kernel) netpoll::watch_signals(wanted);
  process.watched_by_kernel = wanted;
}

// Needs the lock.
void end_offer(Task& task, SignalSet set) {
  task.offered.fetch_and(~set);
  process.unwatched.fetch_and(~set);
  update_watch();
  if ((process.pending.set() & set) != 0) sysmon::look_for_signals();
}

bool accepts(Fiber* fiber, SignalSet bit) {
  if (fiber == nullptr) return false;
  const Task& task = task_of(*fiber);
  return task.takes_signals.load() && ((~task.mask.load() | task.awaited.load()) & bit) != 0;
}

Fiber* find_taker(SignalSet bit) {
  for (size_t i = 0; (bit & kForRunning) != 0 && i < processors.size(); ++i) {
    const Machine* machine = processors[++process.next_processor % processors.size()].machine;
    Fiber* running = machine != nullptr ? machine->fiber.load() : nullptr;
    if (accepts(running, bit)) return running;
  }
  if (Fiber* main = fibers.main(); accepts(main, bit)) return main;
  if (!accepts(process.last_taker, bit)) {
    process.last_taker = fibers.find_if([bit](Fiber& fiber) { return accepts(&fiber, bit); });
  }
  return process.last_taker;
}

// Needs the lock.
long send_locked(Fiber& target, const SignalInfo& info) {
  Task& task = task_of(target);
  const SignalSet bit = bit_of(info.signal);
  if (!task.takes_signals.load()) return 0;
  const bool blocked = ((task.mask.load() | task.awaited.load()) & bit) != 0;
  if (!blocked && effect_of(info.signal) == Effect::nothing) return 0;
  if (!task.pending.push(info)) return -EAGAIN;
  tell_signalfd_readers(&target, info.signal);
  const bool for_signalfd = (process.read_by_signalfd.load(relaxed) & bit) != 0;
  if (!accepts(&target, bit) && &target != current_fiber()) fence_all_threads();
  if (accepts(&target, bit) || for_signalfd) interrupt(target, kSignal);
  return 0;
}

// What sysmon sees and the offered fiber does not was sent to the first thread by its tid.
void claim_for_main(SignalSet bit) {
  SignalInfo info;
  if (!take_from_kernel(bit, info)) return;
  Fiber* main = fibers.main();
  if (info.code == SI_TKILL && main != nullptr) {
    send_locked(*main, info);
  } else if (process.pending.push(info)) {
    sysmon::look_for_signals();
  }
}

void route_one(int signal) {
  const SignalSet bit = bit_of(signal);
  process.unwatched.fetch_or(bit);
  Fiber* taker = find_taker(bit);
  if (taker == nullptr) {
    fence_all_threads();
    if (taker = find_taker(bit); taker == nullptr) return;
  }
  Task& task = task_of(*taker);
  const Effect effect = (task.awaited.load() & bit) != 0 ? Effect::handler : effect_of(signal);
  const bool in_kernel = (process.pending.set() & bit) == 0;
  if (effect == Effect::nothing) {
    process.pending.drop(bit);
    SignalInfo dropped;
    take_from_kernel(bit & ~kCaught, dropped);
  } else if (in_kernel && effect != Effect::handler) {
    if (effect == Effect::death) report::write_stats();
    let_kernel_act(signal);
  } else if (in_kernel && (process.missed & bit) != 0 && this_machine().role == Role::monitor) {
    process.missed &= ~bit;
    claim_for_main(bit);
  } else {
    task.offered.fetch_or(bit);
    return interrupt(*taker, kSignal);
  }
  process.unwatched.fetch_and(~bit);
}

// Signals that the kernel may hold for this very thread, and so cannot be told from the process's.
SignalSet maybe_for_this_thread() {
  Fiber* fiber = current_fiber();
  if (fiber == nullptr || this_machine().role != Role::home) return 0;
  return task_of(*fiber).directed.load() | task_of(*fiber).spilled;
}

// Whether a caught signal is for the fiber that it has interrupted, or else for the process.
bool is_aimed_at(Fiber& fiber, const SignalInfo& info) {
  const SignalSet bit = bit_of(info.signal);
  // A system call raises its signal as the process's own kill() would, which never gets this far.
  if (info.code == SI_USER) return (kRaisedByCalls & bit) != 0 && info.pid == fibers.pid();
  return info.code == SI_TKILL || (task_of(fiber).directed.load() & bit) != 0;
}

// Needs the lock.
void route_pending() {
  for (SignalInfo info; process.inbox.take(info);) {
    if (process.pending.push(info)) tell_signalfd_readers(nullptr, info.signal);
  }
  const SignalSet waiting =
      (pending_in_kernel() & ~maybe_for_this_thread()) | process.pending.set();
  for_each_signal(waiting & ~process.unwatched.load(relaxed), route_one);
  update_watch();
}

}  // namespace

void start_routing() {
  lock.unlock();
  std::construct_at(&process);
  SignalQueue::reset_pool();
  update_watch();
}

void route() {
  if (maybe_for_this_thread() != 0) return sysmon::run([](void*) { route(); }, nullptr);
  const Locked locked(lock);
  route_pending();
}

long send(Fiber& target, int32_t tid, const SignalInfo& info) {
  const Locked locked(lock);
  // The record may be another thread's by now. Only while it takes signals does the lock hold it.
  if (!task_of(target).takes_signals.load()) return 0;
  if (find_thread(tid) != &target) return -ESRCH;
  return send_locked(target, info);
}

void send_to_process(const SignalInfo& info) {
  process.inbox.put(info);
  route();
}

void receive(Machine& machine, const SignalInfo& info, SignalSet& mask) {
  const SignalSet bit = bit_of(info.signal);
  Fiber* fiber = machine.fiber.load(relaxed);
  if ((kCaught & bit) == 0) {
    mask |= bit;  // until the inbox has room again
    machine.unblocked_signals.fetch_and(~bit);
  } else if (fiber != nullptr && !is_aimed_at(*fiber, info)) {
    fiber = nullptr;
  }
  if (fiber == nullptr) {
    process.inbox.put(info);
    return sysmon::look_for_signals();
  }
  area_of(*fiber).inbox.put(info);
  task_of(*fiber).has_inbox_mail.store(true);
  fiber->attend_to(kSignal);
  if (machine.role == Role::home) std::ignore = notify(*fiber);  // at home it is never `parked`
}

bool take(Fiber& fiber, SignalSet wanted, SignalInfo& info, bool unasked) {
  Task& task = task_of(fiber);
  empty_inbox(fiber);
  if ((task.spilled & wanted) != 0) unspill(fiber, task.spilled & wanted);
  if (((task.pending.set() & wanted) | task.offered.load()) == 0 && !unasked) return false;
  const Locked locked(lock);
  if (task.pending.pop(wanted, info)) return true;
  const SignalSet offered = task.offered.load();
  const SignalSet sought = unasked ? wanted : offered & wanted;
  // The process's signals lie in two queues, and are due in one order.
  const bool in_both = (process.pending.set() & sought) != 0;
  const SignalSet first =
      in_both ? bit_of(first_due(sought & (process.pending.set() | pending_in_kernel()))) : sought;
  const bool found = process.pending.pop(first, info) || take_from_kernel(first & ~kCaught, info);
  if (!found) process.missed |= offered & wanted;
  const SignalSet more = found ? pending_in_kernel() | process.pending.set() : 0;
  const SignalSet acceptable = ~task.mask.load(relaxed) | task.awaited.load(relaxed);
  const SignalSet unsought = offered & acceptable & ~sought;
  const SignalSet taken = found ? bit_of(info.signal) : 0;
  end_offer(task, (offered | taken) & ~(more & offered & acceptable) & ~unsought);
  if ((offered & ~acceptable) != 0) route_pending();  // now, as the fiber may unblock them again
  return found;
}

bool due(Fiber& fiber) {
  Task& task = task_of(fiber);
  fiber.take(kSignal);
  SignalInfo& info = area_of(fiber).taken;
  // What sigtimedwait awaits is its own to take, blocked or not.
  while (!task.has_taken_signal && !task.has_fault &&
         take(fiber, ~(task.mask.load(relaxed) | task.awaited.load(relaxed)), info)) {
    const Locked locked(lock);
    task.has_taken_signal = effect_of(info.signal) != Effect::nothing;
  }
  if (task.has_taken_signal || task.has_fault || owed_to_signalfd(fiber) != 0 ||
      task.signalfd_read.load() == SignalfdRead::outdated) {
    fiber.attend_to(kSignal);
    return true;
  }
  sync_home_mask(fiber);
  return false;
}

void set_mask(Fiber& fiber, SignalSet mask) {
  Task& task = task_of(fiber);
  mask &= ~kUnblockable;
  const SignalSet opened = task.mask.load(relaxed) & ~mask;
  task.mask.store(mask, relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const SignalSet unclaimed = opened & process.unwatched.load(relaxed);
  if ((unclaimed | task.pending.set()) != 0 || fiber.bound.load(relaxed)) [[unlikely]] {
    task.offered.fetch_or(unclaimed);
    fiber.attend_to(kSignal);
  }
}

void set_awaited(Fiber& fiber, SignalSet set) {
  Task& task = task_of(fiber);
  task.awaited.store(set);
  task.offered.fetch_or(set & process.unwatched.load());
  if (set == 0) fiber.attend_to(kSignal);  // the exit gives back any offer that came too late
}

SignalSet pending_for(Fiber& fiber) {
  route();
  empty_inbox(fiber);
  return task_of(fiber).pending.set() | process.pending.set() | pending_in_kernel();
}

void discard_pending(int signal) {
  const SignalSet bit = bit_of(signal);
  process.pending.drop(bit);
  fibers.find_if([bit](Fiber& fiber) {
    if (task_of(fiber).takes_signals.load()) task_of(fiber).pending.drop(bit);
    return false;
  });
}

// Senders hold the lock and then read the flag; we clear the flag and then look at the lock.
void withdraw(Fiber& fiber) {
  Task& task = task_of(fiber);
  task.takes_signals.exchange(false);
  if (fiber.bound.load(relaxed)) set_kernel_mask(SIG_SETMASK, ~kCaught);
  empty_inbox(fiber);
  if (!lock.held() && (task.pending.set() | task.offered.load()) == 0) return;
  const Locked locked(lock);
  task.pending.drop(~0UL);
  end_offer(task, task.offered.load());
}

}  // namespace weft::signals
