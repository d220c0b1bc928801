#include "core/base/lasting.h"
#include "core/sched/wake.h"
#include "interpose/arch/x86_64/glibc.h"
#include "interpose/exports/cancellation_point.h"
#include "interpose/exports/door.h"

#include "shims/task/threads.h"

namespace weft {
WEFT_LASTING std::atomic<bool> program_cancels{false};

WEFT_EXPORT(int, pthread_cancel, (pthread_t thread)) {
  program_cancels.store(true);
  if (!is_active() || locks_are_wrapped) return libc.pthread_cancel(thread);
  const int32_t tid = tid_in(thread);  // the thread block may be gone once it is cancelled
  const int error = libc.pthread_cancel(thread);
  if (error != 0 || tid <= 0) return error;
  inside_weft([tid] {
    Fiber* target = find_thread(tid);
    if (target == nullptr) return;
    task_of(*target).cancel_requests.add();
    wake(*target);
  });
  return 0;
}

}  // namespace weft
