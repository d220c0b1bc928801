// Signals as the kernel's interface has them.
#pragma once

#include <array>
#include <bit>
#include <csignal>
#include <cstdint>
#include <string_view>

#include "core/base/text.h"
#include "shims/call/user_memory.h"

namespace weft {

using SignalSet = uint64_t;
inline constexpr int kLastSignal = 64;
inline constexpr int kFirstRealTimeSignal = 32;
// glibc's, with which it has every thread repeat a change of user or group.
inline constexpr int kSetIdSignal = 33;

constexpr SignalSet bit_of(int signal) { return 1UL << ((signal - 1) & (kLastSignal - 1)); }

inline constexpr SignalSet kUnblockable = bit_of(SIGKILL) | bit_of(SIGSTOP);
inline constexpr SignalSet kFaults =
    bit_of(SIGSEGV) | bit_of(SIGBUS) | bit_of(SIGILL) | bit_of(SIGFPE) | bit_of(SIGTRAP);

// Of a set that is not empty.
inline int lowest_in(SignalSet set) { return std::countr_zero(set) + 1; }

// Of such a set, the one that the kernel would deliver first.
inline int first_due(SignalSet set) {
  const SignalSet synchronous = set & (kFaults | bit_of(SIGSYS));
  return lowest_in(synchronous != 0 ? synchronous : set);
}

// From the lowest up.
template <class Visit>
void for_each_signal(SignalSet set, Visit visit) {
  for (; set != 0; set &= set - 1) visit(lowest_in(set));
}

// Reads the program's set of `size` bytes. Returns 0 or minus an errno.
inline long read_signal_set(SignalSet& into, const SignalSet* address, size_t size) {
  if (size != sizeof into) return -EINVAL;
  return read_user(into, address) ? 0 : -EFAULT;
}

// From the hexadecimal form that /proc shows.
inline SignalSet parse_signal_set(std::string_view text) {
  SignalSet set = 0;
  for (const char& character : text) {
    std::string_view digit(&character, 1);
    set = set << 4 | take_number(digit, 16);
  }
  return set;
}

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

}  // namespace weft
