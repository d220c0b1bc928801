#include "core/threads/fence.h"

#include <linux/futex.h>
#include <linux/membarrier.h>

#include <cerrno>

#include "core/base/clock.h"
#include "core/base/spin_lock.h"

namespace weft {
namespace {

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

// The kernel may lack memory for a mask of CPUs.
void fence_all_threads() {
  if (sys::call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0)
    outwait_store_buffers();
}

}  // namespace weft
