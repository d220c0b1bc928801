// A fiber's part in signals, which shims/signal/ looks after. Only the fiber itself may call what
// has no note.
#pragma once

#include <optional>
#include <utility>

#include "core/model/solo.h"
#include "shims/task/signal_queue.h"

namespace weft {

// Which signals the fiber wants. Others read it, to route signals.
class SignalMask {
 public:
  [[nodiscard]] SignalSet blocked() const { return blocked_.load(); }
  void set_blocked(SignalSet set) { blocked_.store(set, relaxed); }

  // By sigtimedwait, blocked or not.
  [[nodiscard]] SignalSet awaited() const { return awaited_.load(); }
  void set_awaited(SignalSet set) { awaited_.store(set); }

  [[nodiscard]] SignalSet acceptable() const { return ~blocked() | awaited(); }
  // What may interrupt the fiber. What it awaits is for that wait to take.
  [[nodiscard]] SignalSet deliverable() const { return ~(blocked() | awaited()); }

  // A call such as ppoll replaces the mask, until it leaves weft or its handler has been entered.
  void save() {
    if (!has_saved_) saved_ = blocked();
    has_saved_ = true;
  }
  [[nodiscard]] bool has_saved() const { return has_saved_; }
  std::optional<SignalSet> take_saved() {
    return std::exchange(has_saved_, false) ? std::optional(saved_) : std::nullopt;
  }
  // What a handler that starts now must return with.
  [[nodiscard]] SignalSet after_handler() const { return has_saved_ ? saved_ : blocked(); }

 private:
  std::atomic<SignalSet> blocked_{0};
  std::atomic<SignalSet> awaited_{0};
  SignalSet saved_ = 0;
  bool has_saved_ = false;
};

// Where the fiber's signals lie, outside its queue. docs/architecture.md has a picture.
class SignalPlaces {
 public:
  // The process's pending signals that the fiber is asked to take. For anyone.
  [[nodiscard]] SignalSet offered() const { return offered_.load(); }
  void offer(SignalSet set) { offered_.fetch_or(set); }
  void end_offer(SignalSet set) { offered_.fetch_and(~set); }

  // Those that the kernel may aim at the fiber's home. For anyone.
  [[nodiscard]] SignalSet directed() const { return directed_.load(); }
  void add_directed(SignalSet set) { directed_.fetch_or(set); }

  // Those that it has moved to its kernel thread's own queue.
  [[nodiscard]] SignalSet in_kernel_queue() const { return in_kernel_queue_; }
  void note_moved_to_kernel(SignalSet set) { in_kernel_queue_ |= set; }
  void note_taken_back(SignalSet set) { in_kernel_queue_ &= ~set; }

  // These three say what the fiber's SignalArea holds, so that its page is touched only then.
  // weft's handler sets the first two.
  void note_caught() { has_caught_.store(true); }
  [[nodiscard]] bool has_caught() const { return has_caught_.load(); }
  bool take_caught() { return has_caught() && has_caught_.exchange(false); }

  void note_fault() { has_fault_ = true; }
  [[nodiscard]] bool has_fault() const { return has_fault_; }
  bool take_fault() { return std::exchange(has_fault_, false); }

  void note_chosen() { has_chosen_ = true; }
  [[nodiscard]] bool has_chosen() const { return has_chosen_; }
  bool take_chosen() { return std::exchange(has_chosen_, false); }

 private:
  std::atomic<SignalSet> offered_{0};
  std::atomic<SignalSet> directed_{0};
  SignalSet in_kernel_queue_ = 0;
  std::atomic<bool> has_caught_{false};
  bool has_fault_ = false;
  bool has_chosen_ = false;
};

// The handlers that the fiber has entered, from which an exported wait decides on EINTR.
class HandlerCount {
 public:
  void count(bool restarts) {
    ++count_;
    running_ += running_ != UINT16_MAX ? 1 : 0;
    last_restarts_ = restarts;
  }
  void count_return() { running_ -= running_ != 0 && running_ != UINT16_MAX ? 1 : 0; }

  // One that has been left by a jump counts as running.
  [[nodiscard]] bool any_running() const { return running_ != 0; }
  [[nodiscard]] bool any_since(const HandlerCount& before) const { return count_ != before.count_; }
  [[nodiscard]] bool interrupts_since(const HandlerCount& before) const {
    return any_since(before) && !last_restarts_;
  }

 private:
  uint32_t count_ = 0;
  uint16_t running_ = 0;
  bool last_restarts_ = false;
};

// A read of what may be a signalfd: see shims/signal/signalfd.h. These need the signal lock, but
// for end() and is_outdated().
class SignalfdRead {
 public:
  void begin() { state_.store(State::waiting, relaxed); }
  void end() { state_.store(State::none, relaxed); }
  // For a sender. True if the fiber must now be interrupted.
  bool outdate() {
    State waiting = State::waiting;
    return state_.compare_exchange_strong(waiting, State::outdated);
  }
  [[nodiscard]] bool is_outdated() const { return state_.load() == State::outdated; }

 private:
  enum class State : uint8_t { none, waiting, outdated };
  std::atomic<State> state_{State::none};
};

// The fiber takes signals from its start until it calls exit. Anyone may ask.
class SignalLife {
 public:
  void begin() { is_open_.store(true, release); }
  void end() { is_open_.exchange(false); }  // a fence, and cheap in solo mode
  [[nodiscard]] bool is_open() const { return is_open_.load(); }

 private:
  solo::Atomic<bool> is_open_{false};
};

struct SignalState {
  [[no_unique_address]] SignalMask mask;
  SignalLife life;
  SignalfdRead signalfd_read;
  SignalQueue pending;
  SignalPlaces places;
  stack_t alternate_stack{nullptr, SS_DISABLE, 0};  // for shims/signal/handler_frame.cpp
  HandlerCount handlers;
};

}  // namespace weft
