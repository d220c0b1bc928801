// All the Ms of the process: starting them, ending them, and running a function on each.
#pragma once

#include <sched.h>

#include "core/model/machine.h"

namespace weft {

class MachineList {
 public:
  // Those of pthread_create, as some seccomp filters allow no others.
  static constexpr long kCloneFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND |
                                      CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS |
                                      CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;

  // Makes a record for the process's first thread, which is the caller. Null without memory.
  // Every thread that starts from now on runs `body`, but only once admit() has been called.
  Machine* adopt_first_thread(void (*body)(Machine&));
  void admit();
  // Instead of admit(): returns once those threads have gone.
  void turn_away();

  // Starts a kernel thread that inherits the caller's kernel state. Null if the kernel refuses.
  // It has its own copy of what the CLONE_ flags in `unshared` stand for.
  Machine* start(Role role, long unshared = 0);

  // While this is set, no worker starts, and workers and spare homes end when they next would
  // sleep.
  void set_dismissing_helpers(bool dismissing) { dismissing_helpers_.store(dismissing); }
  [[nodiscard]] bool is_dismissing_helpers() const { return dismissing_helpers_.load(); }

  template <class Predicate>
  bool any_alive(Predicate wanted) {
    const Locked locked(*this);
    for (const Machine& machine : *this) {  // NOLINT(readability-use-anyofallof): not a std range
      if (machine.thread.is_alive() && wanted(machine)) return true;
    }
    return false;
  }

  // A thread still counts as one of the process's for a while after it has left its stack.
  void wait_until_ended_ones_are_gone();

  // Ends the calling kernel thread.
  [[noreturn]] void retire(Machine& machine);

  // Runs `function` on every other M, in a signal handler if need be, and waits for that.
  void broadcast(void (*function)());
  // Where an M that was asked does so.
  void answer_broadcast(Machine& machine);

  // Gives back the stacks of threads that have ended.
  void trim();

  [[nodiscard]] uint32_t count() const { return count_.load(relaxed); }
  [[nodiscard]] uint32_t peak() const { return peak_.load(relaxed); }

  // Visits live and dead records alike, with no lock.
  class Iterator {
   public:
    explicit Iterator(Machine* machine) : machine_(machine) {}
    Machine& operator*() const { return *machine_; }
    void operator++() { machine_ = machine_->thread.next_; }
    bool operator==(const Iterator&) const = default;

   private:
    Machine* machine_;
  };
  [[nodiscard]] Iterator begin() const { return Iterator(first_.load(acquire)); }
  [[nodiscard]] static Iterator end() { return Iterator(nullptr); }

  // For Locked. Held while a thread starts or ends, so that broadcast() misses none.
  void lock();
  void unlock() { lock_.unlock(); }

 private:
  template <class>
  friend struct Layout;

  enum class Admission : uint32_t { pending, granted, refused };

  static void thread_main(Machine* machine);
  void decide(Admission admission);
  Machine* make_record();
  Machine* reuse_record();
  void count_in(Machine& machine);

  SpinLock<Rank::machines> lock_;
  std::atomic<Machine*> first_{nullptr};
  List<Machine> retired_;
  void (*body_)(Machine&) = nullptr;
  std::atomic<Admission> admission_{Admission::pending};
  std::atomic<bool> dismissing_helpers_{false};
  std::atomic<uint32_t> count_{0};
  std::atomic<uint32_t> peak_{0};
  std::atomic<void (*)()> broadcast_{nullptr};
};

inline constinit MachineList machines;

// For a scope, this M gets no SIGURG from weft: it counts as kicked already.
class KicksHeldOff {
 public:
  KicksHeldOff() {
    spin_until([] { return this_machine().call.claim_kick(); });
  }
  ~KicksHeldOff() {
    this_machine().call.accept_kick();
    machines.answer_broadcast(this_machine());
  }
  KicksHeldOff(const KicksHeldOff&) = delete;
  KicksHeldOff& operator=(const KicksHeldOff&) = delete;
};

// Sleeps until another thread takes the M off `spares`, under `lock`, and wakes it. At the
// deadline, `retires()` decides under that lock: the M leaves the list and this returns false, or
// it sleeps on.
template <class Lock, class Retires>
bool wait_as_spare(Machine& machine, List<Machine>& spares, Lock& lock, Nanos deadline,
                   Retires retires) {
  for (;;) {
    const bool woken = machine.sleeper.sleep(deadline);
    const Locked locked(lock);
    if (!machine.linked()) return true;
    if (woken) continue;
    if (retires()) {
      spares.remove(machine);
      return false;
    }
    deadline = kNever;
  }
}

}  // namespace weft
