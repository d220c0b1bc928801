// The fibers that wait for one file.
//
// Events are edges, so none may fall between an attempt that found nothing and the park:
//   caller:  read the count of events; attempt; under the lock, join unless the count has moved
//   event:   under the lock, count it and wake the waiters
//
// An event wakes every poller, but only the first exclusive waiter. If others wait behind that one,
// it passes the event on to them when its call ends.
#pragma once

#include "core/model/machine.h"

namespace weft::files {

enum Direction : uint8_t { kInput, kOutput };

// By Direction. Errors and hang-ups count for both.
inline constexpr std::array<uint32_t, 2> kEventsFor{
    EPOLLIN | EPOLLPRI | EPOLLRDHUP | EPOLLRDNORM | EPOLLRDBAND,
    EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND};

// In its file's list, under that list's lock. An exclusive one is taken out by its waker.
struct FileWaiter : Link<FileWaiter> {
  Fiber* fiber = nullptr;
  std::atomic<bool>* woken = nullptr;
  uint32_t events = 0;  // from kEventsFor
  bool exclusive = false;
  bool must_pass_on = false;
};

class Waiters {
 public:
  // Never 0.
  [[nodiscard]] uint64_t count(Direction direction) const {
    return counts_[direction].load(acquire);
  }

  // Events from the kernel.
  void deliver(uint32_t events, List<Fiber>& woken);
  // Acts as if the kernel had reported one. True if there was an exclusive waiter.
  bool announce(Direction direction);

  // Pollers join before they look, and so need no count.
  void add_poller(FileWaiter& waiter);
  // False, with nothing done, if the count is no longer `seen`.
  bool add_exclusive(FileWaiter& waiter, Direction direction, uint64_t seen);
  void remove(FileWaiter& waiter);

  // Runs `act` under the lock if nobody waits but `own`, which may be null. False if others do.
  template <class Act>
  bool if_alone(const FileWaiter* own, Act act) {
    const Locked locked(lock_);
    if (list_.front() != own || (own != nullptr && !list_.has_one())) return false;
    act();
    return true;
  }

  [[nodiscard]] bool is_empty() {
    return if_alone(nullptr, [] {});
  }

  // Events since the file last had a waiter. Only a hint.
  [[nodiscard]] uint32_t unheeded() const { return unheeded_.load(relaxed); }
  void forget_unheeded() { unheeded_.store(0, relaxed); }

  // The file has had an urgent byte, a hang-up or an error, or has TLS records. So a short read may
  // leave something to read.
  [[nodiscard]] bool is_eventful() const { return eventful_.load(relaxed); }
  void note_eventful() { eventful_ = true; }

  // For another file. The counts go on, as a stale event may come at any time.
  void renew() {
    forget_unheeded();
    eventful_.store(false, relaxed);
  }

 private:
  bool deliver_locked(Direction direction, List<Fiber>& woken);
  FileWaiter* next_for(Direction direction, FileWaiter* waiter) const;

  SpinLock<Rank::file_waiters> lock_;
  std::atomic<bool> eventful_{false};
  std::atomic<uint32_t> unheeded_{0};
  List<FileWaiter> list_;
  std::array<std::atomic<uint64_t>, 2> counts_{1, 1};  // by Direction; anyone may read
};

}  // namespace weft::files
