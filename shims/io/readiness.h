// Waiting until a file may be ready.
//
// A file is registered with the netpoller only once a call has to wait, and registering reports
// what is ready then. waiters.h says why no event is lost.
//
// A write to a pipe, socket pair or eventfd wakes a reader in this process directly. A reader that
// is always woken so leaves the epoll set, where each write would also rouse an idle M. It then
// naps instead, and registers again when a nap runs out, so any other writer is noticed that much
// late, once.
#pragma once

#include "shims/io/file_table.h"
#include "shims/wait/wait.h"

namespace weft::files {

// Registers the file for the events of a waiter that has already joined. False if epoll refuses.
bool watch(FileUse& use, uint32_t events);

// Takes the other end out of the epoll set if nobody waits for its events, as each transfer on this
// end would cause one.
void unwatch_idle_peer(FileUse& use);

// A fiber that is placed, or is about to be, waits in the kernel. Each of the file's events would
// then wake a poller in vain.
void unwatch_if_leaving(FileUse& use);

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
    if (must_pass_on_) use_->waiters.announce(direction_);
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
  [[nodiscard]] uint64_t count() const { return use_->waiters.count(direction_); }
  Wake park_joined(FileWaiter& waiter, Deadline deadline);
  Nanos learn_mode();

  FileUse& use_;
  Direction direction_;
  WaitReason reason_;
  bool must_pass_on_ = false;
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
