// The one loop in which every shim waits.
#pragma once

#include "core/sched/park.h"
#include "shims/signal/signal.h"

namespace weft {

enum class Wake : uint8_t { ready, timed_out, interrupted };

// Parks until `done()`, which a waker makes true before it calls notify(). It is `interrupted` only
// if the exit has a signal to act on; the shim then returns a restart code, or its partial count.
// The caller still has to leave whatever list it waits in, and may find that it was woken after
// all.
template <class Done>
Wake wait_until(Done done, WaitReason reason, const void* object = nullptr,
                Deadline deadline = {}) {
  Fiber& fiber = this_fiber();
  for (;;) {
    if (done()) return Wake::ready;
    if (fiber.needs(kSignal) && signals::due(fiber)) [[unlikely]] {
      return Wake::interrupted;
    }
    if (deadline.remaining() == 0) return Wake::timed_out;
    park(reason, object, deadline);
  }
}

}  // namespace weft
