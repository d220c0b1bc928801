#include "core/base/lasting.h"
#include "core/sched/wake.h"
#include "interpose/arch/x86_64/glibc.h"
#include "interpose/exports/cancellation_point.h"
#include "interpose/exports/door.h"
#include "interpose/trap/trap.h"
#include "shims/task/threads.h"

namespace weft {
namespace {

void end_exported_wait(long tid, long = 0) {
  Fiber* target = find_thread(static_cast<int32_t>(tid));
  if (target == nullptr) return;
  task_of(*target).cancel_requests.add();
  wake(*target);
}

}  // namespace

WEFT_LASTING std::atomic<bool> program_cancels{false};

WEFT_EXPORT(int, pthread_cancel, (pthread_t thread)) {
  program_cancels.store(true);
  if (!libc_is_glibc()) return libc.pthread_cancel(thread);
  const int32_t tid = tid_in(thread);  // the thread block may be gone once it is cancelled
  const int error = libc.pthread_cancel(thread);
  if (error != 0 || tid <= 0) return error;
  if (!inside_weft([tid] { end_exported_wait(tid); })) run_inside_weft(end_exported_wait, tid);
  return 0;
}

}  // namespace weft
