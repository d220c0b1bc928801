// What Linux keeps for each thread, kept here for each fiber. Each part names the subsystem that
// looks after it, and only the fiber itself may call what has no note.
#pragma once

#include <linux/futex.h>

#include <algorithm>

#include "core/model/machine.h"
#include "shims/task/signal_state.h"

namespace weft {

// shims/dispatch/: what is left of the call that is leaving weft.
class CallState {
 public:
  enum class PutOff : uint8_t { no, at_base, by_trap };

  // The call has yet to be made, by the slow exit.
  void put_off(PutOff why) { put_off_ = why; }
  [[nodiscard]] bool has_trapped() const { return put_off_ == PutOff::by_trap; }
  bool take_put_off() { return std::exchange(put_off_, PutOff::no) != PutOff::no; }

  // It has returned a restart code; 0 for none.
  void set_restart(long code) { restart_ = static_cast<int16_t>(code); }
  [[nodiscard]] bool is_interrupted() const { return restart_ != 0; }
  long take_restart() { return std::exchange(restart_, 0); }

  // See kept_deadline below.
  void set_has_kept_deadline(bool has) { has_kept_deadline_ = has; }
  [[nodiscard]] bool has_kept_deadline() const { return has_kept_deadline_; }

  // glibc has left the other threads out of a change of user or group, and has yet to make it.
  void set_changing_ids(bool changing) { is_changing_ids_ = changing; }
  [[nodiscard]] bool is_changing_ids() const { return is_changing_ids_; }

  // A withdrawal may stop the fiber where this call ends.
  void note_fit_to_stop() { is_fit_to_stop_ = true; }
  bool take_fit_to_stop() {
    const bool is_fit = is_fit_to_stop_;
    is_fit_to_stop_ = false;
    return is_fit;
  }

 private:
  int16_t restart_ = 0;
  PutOff put_off_ = PutOff::no;
  bool has_kept_deadline_ : 1 = false;
  bool is_changing_ids_ : 1 = false;
  bool is_fit_to_stop_ : 1 = false;
};

// shims/kernel_state/: which tid the program knows the fiber by. For anyone. It holds the fiber's
// id, so that a late choice for one that has ended means nothing to the next user of the record.
class KnownTid {
 public:
  void choose(int32_t id, bool is_real) { word_.store(is_real ? -id : id); }
  [[nodiscard]] bool is_chosen(int32_t id) const { return word_.load() == id || is_real(id); }
  [[nodiscard]] bool is_real(int32_t id) const { return word_.load() == -id; }

 private:
  template <class>
  friend struct Layout;

  std::atomic<int32_t> word_{0};
};

// shims/wait/: how often pthread_cancel has named the fiber. For anyone.
class CancelRequests {
 public:
  void add() { ++count_; }
  [[nodiscard]] uint32_t count() const { return count_.load(); }

 private:
  std::atomic<uint32_t> count_{0};
};

// shims/thread/: the thread's name, and what else it has of its own by prctl and clone.
class Identity {
 public:
  using Name = std::array<char, 16>;

  // For anyone. A rename at the same time may garble it, but it stays NUL-terminated.
  [[nodiscard]] const Name& name() const { return name_; }
  [[nodiscard]] std::string_view name_as_text() const {
    return {name_.begin(), std::find(name_.begin(), name_.end() - 1, '\0')};
  }
  void rename(const Name& name) { name_ = name; }

  // 0 for the process's default.
  [[nodiscard]] uint32_t timer_slack() const { return timer_slack_; }
  void set_timer_slack(uint32_t slack) { timer_slack_ = slack; }

  // The word that is cleared and woken when the thread has ended, or null.
  [[nodiscard]] uint32_t* exit_word() const { return exit_word_; }
  void set_exit_word(uint32_t* word) { exit_word_ = word; }

 private:
  template <class>
  friend struct Layout;

  Name name_{};
  uint32_t* exit_word_ = nullptr;
  uint32_t timer_slack_ = 0;
};

struct PooledStack;

// shims/memory/: the stacks that came from the pool.
class StackUse {
 public:
  [[nodiscard]] PooledStack* own() const { return own_; }
  void set_own(PooledStack& stack) { own_ = &stack; }

  // Around pthread_create, whose mmap is then for the new thread's stack.
  void begin_creating() { is_creating_ = true; }
  void end_creating() {
    is_creating_ = false;
    for_child_ = nullptr;
  }
  [[nodiscard]] bool is_creating() const { return is_creating_; }

  [[nodiscard]] PooledStack* for_child() const { return for_child_; }
  PooledStack* replace_for_child(PooledStack* stack) { return std::exchange(for_child_, stack); }

 private:
  PooledStack* own_ = nullptr;
  PooledStack* for_child_ = nullptr;
  bool is_creating_ = false;
};

// shims/io/: the fiber's descriptor table, and how long it has been busy with it.
class IoState {
 public:
  // It has unshared the table, so its numbers are not the process's.
  [[nodiscard]] bool has_own_files() const { return has_own_files_; }
  void set_own_files(bool own) { has_own_files_ = own; }

  // True if its last write was to this descriptor too. Only a hint.
  bool writes_again_to(int fd) {
    return std::exchange(written_to_, fd) == static_cast<uint16_t>(fd);
  }

  // The descriptor that it has last opened by a path, and not closed. Only a hint.
  [[nodiscard]] bool has_just_opened(int fd) const { return opened_ != 0 && opened_ == fd; }
  void note_opened(long fd) { opened_ = fd > 0 && fd < 1 << kBitsOfOpened ? fd : 0; }
  void note_closed(int fd) {
    if (opened_ == fd) opened_ = 0;
  }

 private:
  static constexpr int kBitsOfOpened = 15;

  bool has_own_files_ : 1 = false;
  uint16_t opened_ : kBitsOfOpened = 0;
  uint16_t written_to_ = 0;
};

// shims/futex/: the locks that must be released when the fiber ends.
class OwnedLocks {
 public:
  // Anyone may read it.
  [[nodiscard]] robust_list_head* robust_list() const { return robust_list_; }
  void set_robust_list(robust_list_head* head) { robust_list_ = head; }

  // See shims/futex/priority_inheritance.cpp.
  void note_released() { are_released_.exchange(true); }  // a fence, and cheap in solo mode
  [[nodiscard]] bool are_released() const { return are_released_.load(); }

 private:
  robust_list_head* robust_list_ = nullptr;
  solo::Atomic<bool> are_released_{false};
};

// In an order that leaves few gaps, as its size counts towards the memory of each thread.
struct Task {
  [[no_unique_address]] OwnedLocks locks;
  IoState io;
  CancelRequests cancel_requests;
  SignalState signals;
  [[no_unique_address]] Identity identity;
  KnownTid known_tid;
  [[no_unique_address]] StackUse stacks;
  CallState call;
};

// What the shims keep for each M. It starts as zeros.
struct MachineState {
  // shims/signal/: what it has unblocked for its fiber, beside kCaught. Its handler writes it too.
  std::atomic<SignalSet> unblocked;
  // shims/thread/: when its fiber last compared this home's scheduling with the workers'.
  Nanos scheduling_seen_at;
};

inline MachineState& state_of(Machine& machine) { return machine.guest.as<MachineState>(); }

inline Task& task_of(Fiber& fiber) { return fiber.guest.as<Task>(); }
inline Task& this_task() { return task_of(this_fiber()); }

// A call that weft breaks off for a reason of its own starts again, but its timeout must not.
namespace kept_deadline {

// kNever unless the call that is ending has kept one.
inline Deadline peek() {
  return this_task().call.has_kept_deadline() ? Deadline{this_fiber().side().kept_deadline}
                                              : Deadline{};
}

// For a shim with a relative timeout, instead of Deadline::after().
inline Deadline or_after(Nanos timeout) {
  if (!this_task().call.has_kept_deadline()) [[likely]] {
    return Deadline::after(timeout);
  }
  const Deadline kept = peek();
  this_task().call.set_has_kept_deadline(false);
  return kept;
}

// That shim returns its result through this. A handler that runs first drops the deadline.
inline long across(long result, Deadline deadline) {
  if (is_restart(result) && !deadline.never()) [[unlikely]] {
    this_fiber().side().kept_deadline = deadline.at;
    this_task().call.set_has_kept_deadline(true);
  }
  return result;
}

}  // namespace kept_deadline

}  // namespace weft
