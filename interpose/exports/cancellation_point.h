// Cancellation of the exported waits. shims/wait/wait.h has the protocol.
#pragma once

#include "interpose/libc/libc.h"
#include "shims/wait/wait.h"

// glibc runs these handlers when cancellation or longjmp leaves the buffer's frame. They need no
// exception tables.
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer*, void (*)(void*), void*) noexcept;
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer*, int execute) noexcept;

namespace weft {

// Covers requests older than their fiber too: from before activation, or before a fork.
extern constinit std::atomic<bool> program_cancels;

// Acts on a request that is pending, and returns what ends a wait at the next. Runs outside weft.
inline Cancellation test_cancellation(Fiber& fiber) {
  const Cancellation from_now(fiber);
  if (program_cancels.load(relaxed)) [[unlikely]] {
    pthread_testcancel();
  }
  return from_now;
}

}  // namespace weft
