// Asking weft to withdraw from the process, so that every thread is a kernel thread again.
// shims/withdrawal/withdraw.h says how it does.
//
// If only the main thread is left, weft is dormant afterwards, and activates at the next thread.
// Otherwise it has given the threads back for good.
#pragma once

#include <atomic>
#include <cerrno>

#include "core/model/fiber.h"

namespace weft {

// Reasons for withdrawing that are reasons for standing aside too.
inline constexpr const char* kOwnDispatch = "the program uses Syscall User Dispatch itself";
inline constexpr const char* kOwnRseq = "the program uses restartable sequences";
inline constexpr const char* kRealTime = "a thread has a real-time policy";

}  // namespace weft

namespace weft::withdrawal {

enum class Term : bool { until_next_thread, for_good };

// The main fiber is the caller, and the only one.
bool main_is_alone();

// weft will withdraw as the caller leaves it. False, with nothing changed, if the kernel cannot
// give every fiber a thread. `why` is for the stats.
bool request(const char* why, Term term = Term::until_next_thread);

// The result of a shim whose call the thread is to make by itself afterwards.
inline long before_call(const char* why, Term term = Term::until_next_thread) {
  return request(why, term) ? kRestartAlways : -ENOMEM;
}

struct Request {
  // Null while there is none. No fiber starts from then on:
  //   requester:  set `leader`           fence all threads   count the fiber table
  //   creator:    take a fiber's record                      read `leader`
  std::atomic<Fiber*> leader{nullptr};
  std::atomic<bool> is_granted{false};  // a kernel thread is set aside for each fiber
  const char* why = nullptr;
  Term term = Term::until_next_thread;
};
alignas(64) inline constinit Request pending;

}  // namespace weft::withdrawal
