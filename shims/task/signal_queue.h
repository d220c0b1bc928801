// Pending signals, kept as the kernel keeps them.
#pragma once

#include "core/base/list.h"
#include "core/base/spin_lock.h"
#include "shims/call/signal_set.h"

namespace weft {

// Standard signals coalesce; real-time ones queue. All calls but set() need the signal lock.
class SignalQueue {
 public:
  [[nodiscard]] SignalSet set() const { return set_.load(relaxed); }

  // False if a real-time signal is over RLIMIT_SIGPENDING.
  [[nodiscard]] bool push(const SignalInfo& info);
  // Takes the one that the kernel would deliver first.
  bool pop(SignalSet wanted, SignalInfo& info);
  void drop(SignalSet unwanted);

  struct Node : Link<Node> {
    SignalInfo info;
  };

 private:
  std::atomic<SignalSet> set_{0};
  List<Node> nodes_;
};

// Where weft's signal handler, which may take no lock, leaves what it has caught. There is one slot
// for each signal.
class CaughtSignals {
 public:
  void put(const SignalInfo& info);
  [[nodiscard]] SignalSet occupied() const { return claimed_.load(); }
  // Needs the signal lock.
  bool take(SignalInfo& info);

 private:
  std::atomic<SignalSet> claimed_{0};
  std::atomic<SignalSet> filled_{0};
  std::array<SignalInfo, kLastSignal> slots_{};
};

}  // namespace weft
