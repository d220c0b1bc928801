// Pending signals, kept as the kernel keeps them.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <csignal>
#include <cstdint>
#include <string_view>

#include "core/base/list.h"
#include "core/base/spin_lock.h"

namespace weft {

using SignalSet = uint64_t;
inline constexpr int kLastSignal = 64;
inline constexpr int kFirstRealTimeSignal = 32;

constexpr SignalSet bit_of(int signal) { return 1UL << ((signal - 1) & (kLastSignal - 1)); }

inline constexpr SignalSet kUnblockable = bit_of(SIGKILL) | bit_of(SIGSTOP);
inline constexpr SignalSet kFaults =
    bit_of(SIGSEGV) | bit_of(SIGBUS) | bit_of(SIGILL) | bit_of(SIGFPE) | bit_of(SIGTRAP);

// From the lowest up.
template <class Visit>
void for_each_signal(SignalSet set, Visit visit) {
  for (; set != 0; set &= set - 1) visit(std::countr_zero(set) + 1);
}

// The signal of a set, which is not empty, that the kernel would deliver first.
int first_due(SignalSet set);

// From the hexadecimal form that /proc shows.
SignalSet parse_signal_set(std::string_view text);

// The part of siginfo_t that the kernel stores.
struct SignalInfo {
  int signal = 0;
  int error = 0;
  int code = 0;
  int padding = 0;
  int pid = 0;  // with uid, the address of a fault
  unsigned uid = 0;
  std::array<uint64_t, 3> rest{};
};

// A siginfo_t to exchange with the kernel or the program.
struct FullSignalInfo : SignalInfo {
  std::array<uint64_t, 10> unused{};
};
static_assert(sizeof(FullSignalInfo) == sizeof(siginfo_t));

// Standard signals coalesce; real-time ones queue. All calls but set() need the signal lock.
class SignalQueue {
 public:
  [[nodiscard]] SignalSet set() const { return set_.load(relaxed); }

  // False if a real-time signal is over RLIMIT_SIGPENDING.
  [[nodiscard]] bool push(const SignalInfo& info);
  // Takes the one that the kernel would deliver first.
  bool pop(SignalSet wanted, SignalInfo& info);
  void drop(SignalSet unwanted);

  static void reset_pool();

  struct Node : Link<Node> {
    SignalInfo info;
  };

 private:
  std::atomic<SignalSet> set_{0};
  List<Node> nodes_;
};

// Where a kernel signal handler, which may take no lock, leaves signals. One slot for each.
class SignalInbox {
 public:
  void put(const SignalInfo& info);
  [[nodiscard]] SignalSet occupied() const { return claimed_.load(); }
  // One reader at a time.
  bool take(SignalInfo& info);

 private:
  std::atomic<SignalSet> claimed_{0};
  std::atomic<SignalSet> filled_{0};
  std::array<SignalInfo, kLastSignal> slots_{};
};

}  // namespace weft
