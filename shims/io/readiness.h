// Waiting until a file may be ready.
//
// Events are edges, so none may fall between an attempt that found nothing and the park:
//   caller:  read the count of events; attempt; under the lock, enlist unless the count has moved
//   event:   under the lock, count it and wake the waiters
// A file is registered only once a call has to wait, and registering reports what is ready then.
//
// An event wakes every poller but one exclusive waiter, who holds the baton: unless it finds the
// file drained, it wakes the next when it leaves.
//
// A write to a pipe or socket pair wakes a reader in this process directly. A reader that is always
// woken so leaves the epoll set, where each write would also rouse an idle M. It then naps instead,
// and registers again when a nap runs out, so any other writer is noticed that much late, once.
#pragma once

#include "shims/io/file_table.h"
#include "shims/signal/wait.h"

namespace weft::files {

// By Direction. Errors and hang-ups count for both.
inline constexpr std::array<uint32_t, 2> kEventsFor{
    EPOLLIN | EPOLLPRI | EPOLLRDHUP | EPOLLRDNORM | EPOLLRDBAND,
    EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND};

// In its file's list, under that file's lock. An exclusive one is taken out by its waker.
struct Waiter : Link<Waiter> {
  Fiber* fiber = nullptr;
  std::atomic<bool>* woken = nullptr;
  uint32_t events = 0;  // from kEventsFor
  bool exclusive = false;
  bool has_baton = false;
};

void on_events(netpoll::Watcher& watcher, uint32_t events, List<Fiber>& woken);

// Acts as if the kernel had reported an event.
void announce(OpenFile& file, Direction direction);
// The same, for input that this process has just given the file.
void wake_directly(OpenFile& file);

// For pollers, who enlist before they look and so need no count.
void enlist(OpenFile& file, Waiter& waiter);
void delist(OpenFile& file, Waiter& waiter);

// Registers the file for the events of a waiter that is already enlisted. False if epoll refuses.
bool watch(FileUse& use, uint32_t events);

// Takes the other end out of the epoll set if nobody waits for its events, as each transfer on this
// end would cause one.
void unwatch_idle_peer(FileUse& use);

// Changes the file's number, and takes its registration along.
void renumber(OpenFile& file, int number);

// Makes a call of the poll family with a zero timeout. A signal meant for weft does not fail it.
long poll_once(const SystemCall& call);
// The poll events that hold for the file now.
int ready_now(FileUse& use, Direction direction);

// The waits of one blocking call, which makes an attempt before the first and after each.
class FileWait {
 public:
  FileWait(FileUse& use, Direction direction, WaitReason reason)
      : use_(use), direction_(direction), reason_(reason), seen_(count()), seen_at_first_(seen_) {}
  ~FileWait() {
    if (has_baton_) announce(*use_, direction_);
  }
  FileWait(const FileWait&) = delete;
  FileWait& operator=(const FileWait&) = delete;

  // Wake::ready is only a hint.
  Wake until(Deadline deadline);

  // Waits as the file's O_NONBLOCK and timeout say. Returns 0 for another attempt, else -EAGAIN or
  // a restart code. As in Linux, a last attempt comes before a timeout or signal is reported.
  long as_file_allows();

  // Starts the timeout again.
  void renew();

  [[nodiscard]] bool has_waited() const { return has_waited_; }
  [[nodiscard]] bool is_last_attempt() const { return verdict_ != 0; }
  // The count of events from before the latest attempt.
  [[nodiscard]] uint64_t seen() const { return seen_; }
  [[nodiscard]] uint64_t seen_at_first() const { return seen_at_first_; }

 private:
  [[nodiscard]] uint64_t count() const { return use_->events[direction_].load(acquire); }
  Wake park_enlisted(Waiter& waiter, Deadline deadline);
  Nanos learn_mode();

  FileUse& use_;
  Direction direction_;
  WaitReason reason_;
  bool has_baton_ = false;
  bool has_waited_ = false;
  bool knows_mode_ = false;
  int verdict_ = 0;
  uint64_t seen_;
  uint64_t seen_at_first_;
  Nanos started_ = 0;
  Nanos limit_ = kNever;
};

// Goes on with `call` in the kernel, on the file's present number.
long pass_on(FileUse& use, SystemCall call);

}  // namespace weft::files
