#include "shims/io/readiness.h"

#include <poll.h>

#include <algorithm>

#include "shims/io/files.h"
#include "shims/io/traits.h"

namespace weft::files {
namespace {

// How long a waiter that epoll does not know of parks, at least, before it looks again.
constexpr Nanos kNap = tuning::kTick;

// Naps end together, or each would cost an alarm.
Nanos end_of_nap() { return (now() / kNap + 2) * kNap; }

// Leaves the epoll set, unless a waiter other than `own`, which may be null, relies on it. True if
// the file is now out of it.
bool unwatch(FileUse& use, const FileWaiter* own) {
  OpenFile& file = *use;
  file.waiters.forget_unheeded();
  if (file.registration.events() == 0) return true;
  use.number();
  const Locked setup(file.setup_lock);
  if (!file.waiters.if_alone(own, [&] { file.registration.clear(); })) {
    file.hints.forget_direct_wakes();
    return false;
  }
  netpoll::unwatch(file.number());
  return true;
}

}  // namespace

void stop_watching_epolls() {
  rule_out_epolls();
  for (long fd = first_in_use(0, INT32_MAX); fd >= 0; fd = first_in_use(fd + 1, INT32_MAX)) {
    FileUse use(static_cast<int>(fd));
    if (!use || use->kind != FileKind::event) continue;
    {
      const Locked locked(use->setup_lock);
      if (use->registration.clear() != 0) netpoll::unwatch(use->number());
    }
    use->waiters.announce(kInput);
  }
}

bool watch(FileUse& use, uint32_t events) {
  OpenFile& file = *use;
  if ((file.registration.events() & events) == events) return true;
  use.number();
  const Locked locked(file.setup_lock);
  return may_watch(file) && file.registration.watch(file.number(), events, file);
}

void unwatch_idle_peer(FileUse& use) {
  const OpenFile* peer = use->peer();
  if (peer == nullptr || peer->waiters.unheeded() < tuning::kUnheededToUnwatch) return;
  use.unpin();  // a look-up may wait for a closer, who may be waiting for this pin
  FileUse other(peer->number());
  if (other && &*other == peer) unwatch(other, nullptr);
}

void unwatch_if_leaving(FileUse& use) {
  if (use && prefers_kernel() && use->hints.is_woken_directly() && use->waiters.is_empty()) {
    use->hints.forget_direct_wakes();
  }
  const bool is_unheeded =
      prefers_kernel() ? use && use->waiters.unheeded() != 0 : this_fiber().habits.is_convincing();
  if (is_unheeded && use && may_intervene()) unwatch(use, nullptr);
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

Wake FileWait::park_joined(FileWaiter& waiter, Deadline deadline) {
  OpenFile& file = *use_;
  const bool is_woken_directly =
      direction_ == kInput && file.hints.is_woken_directly() && unwatch(use_, &waiter);
  const bool naps = is_woken_directly || !watch(use_, waiter.events);
  const Deadline end{naps ? std::min(deadline.at, end_of_nap()) : deadline.at};
  use_.unpin();
  ++this_machine().counters.netpoll_waits;
  const Wake wake = wait_until([&] { return waiter.woken->load(acquire); }, reason_, &file, end);
  if (wake == Wake::ready) return wake;
  file.waiters.remove(waiter);
  if (wake == Wake::interrupted || end.at == deadline.at) return wake;
  file.hints.forget_direct_wakes();
  return Wake::ready;
}

Wake FileWait::until(Deadline deadline) {
  std::atomic<bool> woken{false};
  FileWaiter waiter{{}, &this_fiber(), &woken, kEventsFor[direction_], true};
  Wake wake = Wake::ready;
  if (use_->waiters.add_exclusive(waiter, direction_, seen_)) {
    wake = park_joined(waiter, deadline);
    must_pass_on_ = waiter.must_pass_on;
    has_waited_ = true;
    unwatch_if_leaving(use_);
  }
  seen_ = count();
  return wake;
}

// Sets the limit, or the verdict for a non-blocking file. Returns when to ask again.
Nanos FileWait::learn_mode() {
  OpenFile& file = *use_;
  const bool is_exact = file.mode.is_exact();
  const Nanos checked_at = file.mode.checked_at();
  Nanos ask_again = kNever;
  if (!is_exact || checked_at == 0 || file.mode.timeout(direction_) != 0) {
    const Nanos time = now();
    if (started_ == 0) started_ = time;
    if (!is_exact && checked_at < started_) ask_again = checked_at + kCacheLife;
    // Where waits are rare, asking now is cheaper than the timer for asking later.
    const bool is_old = ask_again != kNever && time - checked_at >= kCacheLife / 2;
    if (checked_at == 0 || is_old) {
      use_.number();
      refresh(file);
      ask_again = kNever;
    }
    const Nanos timeout = file.mode.timeout(direction_);

    limit_ = timeout == 0 ? kNever : sum(started_, timeout);
  }
  if (file.mode.is_nonblocking()) verdict_ = -EAGAIN;
  knows_mode_ = ask_again == kNever;
  return ask_again;
}

long FileWait::as_file_allows() {
  const Nanos ask_again = knows_mode_ || verdict_ != 0 ? kNever : learn_mode();
  if (verdict_ != 0) return verdict_;
  const Wake wake = until({std::min(limit_, ask_again)});
  if (wake == Wake::interrupted) {
    verdict_ = limit_ == kNever ? kRestartIfAsked : kRestartIfNoHandler;  // signal(7)
    kept_deadline::across(verdict_, {limit_});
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
    if (result != -EBADF || use->number() == call.args[0]) return result;
  }
}

}  // namespace weft::files
