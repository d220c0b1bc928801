#include "shims/io/waiters.h"

#include "core/sched/wake.h"

namespace weft::files {
namespace {

void rouse(FileWaiter& waiter, List<Fiber>& woken) {
  Fiber& fiber = *waiter.fiber;
  waiter.woken->store(true, release);  // an exclusive waiter may be gone after this
  notify(fiber, woken);
}

}  // namespace

// The first waiter for this direction, from `waiter` on.
FileWaiter* Waiters::next_for(Direction direction, FileWaiter* waiter) const {
  while (waiter != nullptr && (waiter->events & kEventsFor[direction]) == 0) {
    waiter = list_.after(*waiter);
  }
  return waiter;
}

bool Waiters::deliver_locked(Direction direction, List<Fiber>& woken) {
  lock_.assert_held();
  counts_[direction].store(counts_[direction].load(relaxed) + 1, release);
  FileWaiter* waiter = next_for(direction, list_.front());
  while (waiter != nullptr && !waiter->exclusive) {  // pollers are at the front
    rouse(*waiter, woken);
    waiter = next_for(direction, list_.after(*waiter));
  }
  if (waiter == nullptr) return false;
  FileWaiter* behind = list_.after(*waiter);
  list_.remove(*waiter);
  waiter->must_pass_on = next_for(direction, behind) != nullptr;
  rouse(*waiter, woken);
  return true;
}

void Waiters::deliver(uint32_t events, List<Fiber>& woken) {
  const Locked locked(lock_);
  if ((events & (EPOLLPRI | EPOLLRDHUP | EPOLLERR | EPOLLHUP)) != 0) note_eventful();
  if (list_.empty()) unheeded_.store(unheeded() + 1, relaxed);
  for (const Direction direction : {kInput, kOutput}) {
    if ((events & (kEventsFor[direction] | EPOLLERR | EPOLLHUP)) != 0) {
      deliver_locked(direction, woken);
    }
  }
}

bool Waiters::announce(Direction direction) {
  List<Fiber> woken;
  lock_.lock();
  const bool was_awaited = deliver_locked(direction, woken);
  lock_.unlock();
  if (!woken.empty()) make_runnable(woken);
  return was_awaited;
}

void Waiters::add_poller(FileWaiter& waiter) {
  const Locked locked(lock_);
  list_.push_front(waiter);
  forget_unheeded();
}

bool Waiters::add_exclusive(FileWaiter& waiter, Direction direction, uint64_t seen) {
  const Locked locked(lock_);
  forget_unheeded();
  if (count(direction) != seen) return false;
  list_.push_back(waiter);
  return true;
}

void Waiters::remove(FileWaiter& waiter) {
  const Locked locked(lock_);
  if (waiter.linked()) list_.remove(waiter);
}

}  // namespace weft::files
