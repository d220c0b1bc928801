// The kinds of state that Linux keeps in the kernel thread, where weft cannot stand in for it.
//
// Each home has one set of these bits, for the state that it has and the workers lack. That set
// alone decides whether its fiber's new threads are bound too, and whether it can be used again.
#pragma once

#include "core/model/machine.h"

namespace weft::kernel_state {

enum Kind : uint32_t {
  // A new thread inherits these.
  kAffinity = 1 << 0,
  kScheduling = 1 << 1,  // policy, nice value and I/O priority
  kMemoryPolicy = 1 << 2,
  kCredentials = 1 << 3,  // ids, capabilities, keyrings and security labels
  kNoNewPrivileges = 1 << 4,
  kSandbox = 1 << 5,  // a seccomp filter or Landlock
  kControlGroup = 1 << 6,
  kUnshared = 1 << 7,  // namespaces, the descriptor table or the working directory
  kPerfEvent = 1 << 8,
  kSettings = 1 << 9,  // personality, I/O ports, and most of prctl

  // These stay with one thread.
  kIoUring = 1 << 10,
  kTracing = 1 << 11,
  kDeathSignal = 1 << 12,
  kInheritingLock = 1 << 13,  // in shared memory
  kRobustList = 1 << 14,
  kDirectedSignal = 1 << 15,
  kCpuTimer = 1 << 16,
  kSignalfd = 1 << 17,
  kPageFault = 1 << 18,
  kCounters = 1 << 22,  // the program reads them in /proc

  // So do these, for which a fiber needs a home but need not run there.
  kRealTid = 1 << 19,  // the program or another process has been told it
  kChildren = 1 << 20,
  kProgramsRobustList = 1 << 21,
};

inline constexpr uint32_t kInherited = kIoUring - 1;

// A binding ends once its state of these kinds is the process's again, and it has no other kind
// but those that need no binding.
inline constexpr uint32_t kRestorable = kAffinity | kScheduling | kMemoryPolicy;
inline constexpr uint32_t kNeedNoBinding = kRealTid | kChildren | kProgramsRobustList;

// What a thread may do. weft's own threads must never keep more of it than the program's do: see
// shims/withdrawal/rights.h.
inline constexpr uint32_t kRights = kCredentials | kNoNewPrivileges | kSandbox | kUnshared;

// Kinds that every M has come to have alike, for good.
inline constinit std::atomic<uint32_t> process_wide{0};

// While this is not 0, a home that differs from the workers need not have been changed from
// outside.
inline constinit std::atomic<uint32_t> own_changes_under_way{0};

inline uint32_t of(const Fiber& fiber) {
  const Machine* home = fiber.home();
  return home != nullptr ? home->thread.kernel_state() : 0;
}

// A thread that the fiber creates needs a copy of its home unless this is 0.
inline uint32_t passed_on_by(const Fiber& fiber) {
  return fiber.is_bound() ? of(fiber) & kInherited & ~process_wide.load() : 0;
}

inline bool is_confined(const Fiber& fiber) {
  return (of(fiber) & kRights & ~process_wide.load()) != 0;
}

inline constinit std::atomic<bool> some_are_confined{false};

// For a fiber that has just changed its own rights.
inline void note_confinement(Fiber& fiber) {
  some_are_confined.store(true);
  fiber.attend_to(kCheckRights);
}

// An affinity is the one thing that is easily undone.
inline bool leaves_home_reusable(uint32_t kinds) { return kinds == kAffinity; }

}  // namespace weft::kernel_state
