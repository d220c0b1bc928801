#include "shims/io/readiness.h"

#include <poll.h>

#include <algorithm>

#include "shims/io/file_traits.h"

namespace weft::files {
namespace {

// How long a waiter that epoll does not know of parks, at least, before it looks again.
constexpr Nanos kNap = kMillisecond;
// Enough to pay for leaving the epoll set and coming back, should the first nap run out.
constexpr uint32_t kDirectWakesToUnwatch = 32;
// These cost about as much as leaving and coming back.
constexpr uint32_t kUnheededToUnwatch = 4;

// Naps end together, or each would cost an alarm.
Nanos end_of_nap() { return (now() / kNap + 2) * kNap; }

void rouse(Waiter& waiter, List<Fiber>& woken) {
  Fiber& fiber = *waiter.fiber;
  waiter.woken->store(true, release);  // an exclusive waiter may be gone after this
  notify(fiber, woken);
}

// The first waiter for this direction, from `waiter` on.
Waiter* next_for(const OpenFile& file, Direction direction, Waiter* waiter) {
  while (waiter != nullptr && (waiter->events & kEventsFor[direction]) == 0) {
    waiter = file.waiters.after(*waiter);
  }
  return waiter;
}

// The caller holds the lock. True if there was an exclusive waiter.
bool deliver(OpenFile& file, Direction direction, List<Fiber>& woken) {
  file.events[direction].store(file.events[direction].load(relaxed) + 1, release);
  Waiter* waiter = next_for(file, direction, file.waiters.front());
  while (waiter != nullptr && !waiter->exclusive) {  // pollers are at the front
    rouse(*waiter, woken);
    waiter = next_for(file, direction, file.waiters.after(*waiter));
  }
  if (waiter == nullptr) return false;
  Waiter* behind = file.waiters.after(*waiter);
  file.waiters.remove(*waiter);
  waiter->has_baton = next_for(file, direction, behind) != nullptr;
  rouse(*waiter, woken);
  return true;
}

bool deliver_now(OpenFile& file, Direction direction) {
  List<Fiber> woken;
  file.lock.lock();
  const bool was_awaited = deliver(file, direction, woken);
  file.lock.unlock();
  if (!woken.empty()) make_runnable(woken);
  return was_awaited;
}

// Leaves the epoll set, unless a waiter other than `own`, which may be null, relies on it. True if
// the file is now out of it.
bool unwatch(FileUse& use, const Waiter* own) {
  OpenFile& file = *use;
  file.unheeded.store(0, relaxed);
  if (file.watched.load(relaxed) == 0) return true;
  use.number();
  const Locked setup(file.setup_lock);
  {
    const Locked locked(file.lock);
    if (file.waiters.front() != own || (own != nullptr && file.waiters.after(*own) != nullptr)) {
      file.direct_wakes.store(0, relaxed);
      return false;
    }
    file.watched = 0;
  }
  netpoll::unwatch(file.number);
  return true;
}

}  // namespace

void on_events(netpoll::Watcher& watcher, uint32_t events, List<Fiber>& woken) {
  auto& file = static_cast<OpenFile&>(watcher);
  const Locked locked(file.lock);
  if ((events & (EPOLLPRI | EPOLLRDHUP | EPOLLERR | EPOLLHUP)) != 0) file.eventful = true;
  if (file.waiters.empty()) file.unheeded.store(file.unheeded.load(relaxed) + 1, relaxed);
  for (const Direction direction : {kInput, kOutput}) {
    if ((events & (kEventsFor[direction] | EPOLLERR | EPOLLHUP)) != 0) {
      deliver(file, direction, woken);
    }
  }
}

void announce(OpenFile& file, Direction direction) { deliver_now(file, direction); }

void wake_directly(OpenFile& file) {
  const uint32_t before = file.direct_wakes.load(relaxed);
  if (deliver_now(file, kInput) && before < kDirectWakesToUnwatch) {
    file.direct_wakes.store(before + 1, relaxed);
  }
}

void enlist(OpenFile& file, Waiter& waiter) {
  const Locked locked(file.lock);
  file.waiters.push_front(waiter);
  file.unheeded.store(0, relaxed);
}

void delist(OpenFile& file, Waiter& waiter) {
  const Locked locked(file.lock);
  if (waiter.linked()) file.waiters.remove(waiter);
}

void stop_watching_epolls() {
  if (epolls_stay_unwatched.exchange(true)) return;
  for (long fd = first_in_use(0, INT32_MAX); fd >= 0; fd = first_in_use(fd + 1, INT32_MAX)) {
    FileUse use(static_cast<int>(fd));
    if (!use || use->kind != Kind::event) continue;
    {
      const Locked locked(use->setup_lock);
      if (use->watched.exchange(0) != 0) netpoll::unwatch(use->number);
    }
    announce(*use, kInput);
  }
}

bool watch(FileUse& use, uint32_t events) {
  OpenFile& file = *use;
  if ((file.watched.load(acquire) & events) == events) return true;
  use.number();
  const Locked locked(file.setup_lock);
  if (file.kind == Kind::event && epolls_stay_unwatched.load()) return false;
  events |= file.watched;
  if (netpoll::watch(file.number, events, file) != 0) return false;
  file.watched = events;
  return true;
}

void unwatch_idle_peer(FileUse& use) {
  const OpenFile* peer = peer_of(*use);
  if (peer == nullptr || peer->unheeded.load(relaxed) < kUnheededToUnwatch) return;
  use.unpin();  // a look-up may wait for a closer, who may be waiting for this pin
  FileUse other(peer->number);
  if (other && &*other == peer) unwatch(other, nullptr);
}

void renumber(OpenFile& file, int number) {
  {
    const Locked locked(file.setup_lock);
    const int before = file.number.exchange(number);
    if (file.watched == 0) return;
    netpoll::unwatch(before);
    if (netpoll::watch(number, file.watched, file) == 0) return;
    file.watched = 0;
  }
  announce(file, kInput);
  announce(file, kOutput);
}

long poll_once(const SystemCall& call) {
  for (;;) {
    const long result = pass_quick(call);
    if (result != -EINTR) return result;
  }
}

int ready_now(FileUse& use, Direction direction) {
  pollfd entry{use.number(), static_cast<short>(direction == kInput ? POLLIN : POLLOUT), 0};
  if (entry.fd < 0) return POLLNVAL;
  // An error here, such as a descriptor limit of 0, leaves the waiting to the kernel.
  return poll_once({SYS_poll, {sys::word(&entry), 1, 0}}) < 0 ? POLLERR : entry.revents;
}

Wake FileWait::park_enlisted(Waiter& waiter, Deadline deadline) {
  OpenFile& file = *use_;
  const bool is_woken_directly = direction_ == kInput &&
                                 file.direct_wakes.load(relaxed) >= kDirectWakesToUnwatch &&
                                 unwatch(use_, &waiter);
  const bool naps = is_woken_directly || !watch(use_, waiter.events);
  const Deadline end{naps ? std::min(deadline.at, end_of_nap()) : deadline.at};
  use_.unpin();
  ++this_machine().counters.netpoll_waits;
  const Wake wake = wait_until([&] { return waiter.woken->load(acquire); }, reason_, &file, end);
  if (wake == Wake::ready) return wake;
  delist(file, waiter);
  if (wake == Wake::interrupted || end.at == deadline.at) return wake;
  file.direct_wakes.store(0, relaxed);
  return Wake::ready;
}

Wake FileWait::until(Deadline deadline) {
  OpenFile& file = *use_;
  std::atomic<bool> woken{false};
  Waiter waiter{{}, &this_fiber(), &woken, kEventsFor[direction_], true};
  file.lock.lock();
  const bool is_quiet = count() == seen_;
  if (is_quiet) file.waiters.push_back(waiter);
  file.unheeded.store(0, relaxed);
  file.lock.unlock();

  Wake wake = Wake::ready;
  if (is_quiet) {
    wake = park_enlisted(waiter, deadline);
    has_baton_ = waiter.has_baton;
    has_waited_ = true;
  }
  seen_ = count();
  return wake;
}

// Sets the limit, or the verdict for a non-blocking file. Returns when to ask again.
Nanos FileWait::learn_mode() {
  OpenFile& file = *use_;
  const bool is_exact = is_private(file);
  const Nanos checked_at = file.checked_at.load(acquire);
  Nanos ask_again = kNever;
  if (!is_exact || checked_at == 0 || file.timeouts[direction_].load(relaxed) != 0) {
    const Nanos time = now();
    if (started_ == 0) started_ = time;
    if (!is_exact && checked_at < started_) ask_again = checked_at + kCacheLife;
    if (checked_at == 0 || ask_again <= time) {
      use_.number();
      refresh(file);
      ask_again = kNever;
    }
    const Nanos timeout = file.timeouts[direction_].load(relaxed);
    limit_ = timeout == 0 ? kNever : sum(started_, timeout);
  }
  if (file.nonblocking.load(relaxed)) verdict_ = -EAGAIN;
  knows_mode_ = ask_again == kNever;
  return ask_again;
}

long FileWait::as_file_allows() {
  const Nanos ask_again = knows_mode_ || verdict_ != 0 ? kNever : learn_mode();
  if (verdict_ != 0) return verdict_;
  const Wake wake = until({std::min(limit_, ask_again)});
  if (wake == Wake::interrupted) {
    verdict_ = limit_ == kNever ? kRestartIfAsked : kRestartIfNoHandler;  // signal(7)
  } else if (wake == Wake::timed_out && limit_ < ask_again) {
    verdict_ = -EAGAIN;
  }
  return 0;
}

void FileWait::renew() {
  if (limit_ == kNever) return;
  started_ = 0;
  limit_ = kNever;
  knows_mode_ = false;
}

long pass_on(FileUse& use, SystemCall call) {
  for (;;) {
    call.args[0] = use.number();
    use.unpin();
    const long result = call_blocking(call);
    if (result != -EBADF || use->number == call.args[0]) return result;
  }
}

}  // namespace weft::files
