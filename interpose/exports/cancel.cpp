#include "interpose/exports/cancel.h"
#include "core/sched/blocking.h"
#include "core/threads/kick.h"
#include "interpose/exports/door.h"

namespace weft {

WEFT_EXPORT(int, pthread_cancel, (pthread_t thread)) {
  program_cancels.store(true);
  const int32_t tid = tid_in(thread);  // the thread block may be gone once it is cancelled
  const int error = libc.pthread_cancel(thread);
  Fiber* caller = calling_fiber();
  if (error != 0 || tid <= 0 || caller == nullptr) return error;
  enter_weft(*caller);
  if (Fiber* target = find_thread(tid)) {
    task_of(*target).cancel_requested.store(true);
    interrupt(*target, kCancel);
  }
  leave_weft(*caller);
  return 0;
}

}  // namespace weft
