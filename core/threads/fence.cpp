#include "core/threads/fence.h"

#include <linux/futex.h>
#include <linux/membarrier.h>

#include <cerrno>

#include "core/base/clock.h"
#include "core/base/spin_lock.h"

namespace weft {
namespace {

// fence_all_threads() counts itself and then reads the flag; forbid_membarrier() does the opposite.
constinit std::atomic<uint32_t> membarriers_under_way{0};
constinit std::atomic<bool> membarrier_forbidden{false};

// A core's buffered stores reach the others within microseconds, and at once if it is interrupted.
void outwait_store_buffers() {
  const Deadline deadline = Deadline::after(kMillisecond);
  const uint32_t unchanging = 0;
  while (sleep_on_word(&unchanging, 0, deadline) == -EINTR) {
  }
}

}  // namespace

bool prepare_fences() {
  return sys::call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

void fence_all_threads() {
  ++membarriers_under_way;
  const bool fenced = !membarrier_forbidden.load() &&
                      sys::call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
  --membarriers_under_way;
  if (!fenced) outwait_store_buffers();
}

void forbid_membarrier() {
  membarrier_forbidden.store(true);
  spin_until([] { return membarriers_under_way.load() == 0; });
}

}  // namespace weft
