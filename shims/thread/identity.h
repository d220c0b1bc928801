// A fiber's tid and name, and the kernel thread that answers for it.
#pragma once

#include "shims/call/call.h"
#include "shims/task/task.h"

namespace weft {

inline constexpr int kIoPriorityOfThread = 1;  // IOPRIO_WHO_PROCESS

// The real tid of a thread that has the fiber's kernel state: its home, or else sysmon, which
// unlike a worker cannot end while the program holds one of its files in /proc.
int32_t stand_in_for(const Fiber& fiber);

// The same for a tid that the program named. One that is no fiber's, or is 0, stays as it is.
int32_t kernel_tid(int32_t tid);

// Which arguments of a call are tids, as bits. Calls that name a thread inside a structure have
// none.
unsigned tid_arguments(const SystemCall& call);

template <class Translate>
SystemCall with_tids(SystemCall call, Translate translate) {
  const unsigned tids = tid_arguments(call);
  for (size_t i = 0; tids >> i != 0; ++i) {
    if ((tids >> i & 1) != 0) call.args[i] = translate(static_cast<int32_t>(call.args[i]));
  }
  return call;
}

// Takes up to `size` bytes of the program's `name`. Returns 0 or minus an errno.
long rename_thread(Fiber& fiber, const char* name, size_t size);

// The options of prctl that are answered from the Task.
long set_own_name(const char* name);
long get_own_name(char* name);
long set_timer_slack(Fiber& fiber, unsigned long slack);
long timer_slack_of(Fiber& fiber);

}  // namespace weft
