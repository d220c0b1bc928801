// The one loop in which every shim and every exported function waits.
#pragma once

#include "core/sched/binding.h"
#include "core/sched/blocking.h"
#include "core/sched/switch.h"
#include "shims/call/user_memory.h"
#include "shims/signal/signal.h"

namespace weft {

enum class Wake : uint8_t { ready, timed_out, interrupted };

// Ends an exported wait, which glibc does not know to interrupt. The default never does.
//   a wait:          make this; call pthread_testcancel(); wait until the count has moved
//   pthread_cancel:  glibc's own; count the request; wake the fiber
// So a wait that has survived the test, because cancellation is disabled, is not ended again and
// again by the same request.
class Cancellation {
 public:
  Cancellation() = default;
  explicit Cancellation(Fiber& fiber) : Cancellation(task_of(fiber).cancel_requests) {}
  explicit Cancellation(const CancelRequests& requests)
      : requests_(&requests), seen_(requests.count()) {}

  [[nodiscard]] bool is_requested() const {
    return requests_ != nullptr && requests_->count() != seen_;
  }

 private:
  const CancelRequests* requests_ = nullptr;
  uint32_t seen_ = 0;
};

// True if the exit has something to act on.
[[gnu::noinline]] inline bool attend_while_waiting(Fiber& fiber) {
  obey_binding(fiber);
  return fiber.needs(kEndsWaits) || (fiber.needs(kSignal) && signals::due(fiber));
}

// Calls `sleep(fiber)` until `done()`, which a waker makes true before it notifies the fiber.
// `sleep` may return early, and must return when the fiber is interrupted or the deadline comes.
//
// The wait is `interrupted` only by cancellation, or if the exit has something to act on; a shim
// then returns a restart code, or its partial count. The caller still has to leave whatever list it
// waits in, and may find that it was woken after all.
template <class Done, class Sleep>
Wake sleep_until(Done done, Sleep sleep, Deadline deadline, Cancellation cancellation = {}) {
  Fiber& fiber = this_fiber();
  for (;;) {
    if (done()) return Wake::ready;
    if (cancellation.is_requested()) return Wake::interrupted;
    const bool is_needed = fiber.needs(kSignal | kGoHome | kEndsWaits);
    if (is_needed && attend_while_waiting(fiber)) return Wake::interrupted;
    if (deadline.remaining() == 0) return Wake::timed_out;
    if (is_needed) continue;  // the bit that was cleared may have stood for done()

    sleep(fiber);
  }
}

// Lets the kernel wait. The argument at `index` is a relative timeout, or null.
inline long pass_with_timeout(SystemCall call, size_t index, Pace pace = Pace::unknown) {
  Nanos timeout = 0;
  if (call.args[index] == 0 ||
      read_time(timeout, reinterpret_cast<const timespec*>(call.args[index])) != 0) {
    return call_blocking(call, pace);
  }
  const Deadline deadline = kept_deadline::or_after(timeout);
  const timespec rest = to_timespec(deadline.remaining());
  if (!deadline.never()) call.args[index] = sys::word(&rest);
  return kept_deadline::across(call_blocking(call, pace), deadline);
}

// The usual way to sleep is to park. `object` is what the fiber waits for, for dumps.
template <class Done>
Wake wait_until(Done done, WaitReason reason, const void* object = nullptr, Deadline deadline = {},
                Cancellation cancellation = {}) {
  return sleep_until(
      done, [&](Fiber& fiber) { park(fiber, reason, object, deadline); }, deadline, cancellation);
}

}  // namespace weft
