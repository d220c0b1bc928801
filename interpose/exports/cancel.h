// Cancellation of the exported waits, which glibc does not know to interrupt.
//
//   pthread_cancel:  glibc's own; set Task::cancel_requested; end the fiber's park
//   a wait:          read cancel_requested; pthread_testcancel(); park until the flag differs
// The flag never goes back, so a wait that survived the test with cancellation disabled stays.
#pragma once

#include "interpose/libc/libc.h"
#include "shims/task/task.h"

// glibc runs these handlers when cancellation or longjmp leaves the buffer's frame. They need no
// exception tables.
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer*, void (*)(void*), void*) noexcept;
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer*, int execute) noexcept;

namespace weft {

// Covers requests older than their fiber: from before activation, or before a fork.
inline constinit std::atomic<bool> program_cancels{false};

class CancellationPoint {
 public:
  // Acts on a request that is pending. Runs outside weft.
  explicit CancellationPoint(Fiber& fiber)
      : requested_(&task_of(fiber).cancel_requested), tested_(requested_->load(acquire)) {
    if (program_cancels.load(relaxed)) [[unlikely]] {
      pthread_testcancel();
    }
  }

  // True if a request has come since.
  bool operator()() const { return requested_->load(acquire) != tested_; }

 private:
  const std::atomic<bool>* requested_;
  bool tested_;
};

}  // namespace weft
