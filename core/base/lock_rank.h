// Every lock of weft's, in the order in which they may be taken. Whoever holds one may take only
// those below it. The checked build asserts that.
#pragma once

#include <cstdint>

namespace weft {

enum class Rank : uint8_t {
  // Held across whole system calls of the program's.
  credentials,  // a change of user or group, on every M
  exec,
  patcher,  // a patch, and a fork

  // The shims.
  proc_text,
  rings,
  signals,  // the actions, and every queue of pending signals
  hidden_files,
  file_setup,    // one file's mode, and its place in epoll
  file_waiters,  // one file's
  file_records,
  pi_futexes,
  wait_bucket,  // a requeue takes two, in the order of their addresses
  stacks,
  shared_memory,

  // Kernel threads and descriptors. Each is held across system calls.
  real_tids,
  homes,
  machines,
  own_descriptors,
  descriptor_limit,

  // The scheduler.
  fiber_table,
  timers,  // one P's
  alarm,
  idle,
  shared_queue,
  solo,
  trace_file,
  mappings,

  // No lock: a signal handler counts as holding this, and so may take none.
  signal_handler,
};

}  // namespace weft
