// A thread that has been told a made-up tid keeps it when weft gives it a kernel thread.
#include "interpose/libc/former_ids.h"
#include "interpose/libc/libc.h"
#include "shims/withdrawal/former.h"

WEFT_EXPORT(pid_t, gettid, ()) {
  const int32_t made_up = weft::own_made_up_tid();
  return made_up != 0 ? made_up : weft::libc.gettid();
}

WEFT_EXPORT(int, tgkill, (pid_t process, pid_t tid, int signal)) {
  return weft::libc.tgkill(
      process, weft::threads_were_given_back() ? weft::former::tid_for(tid) : tid, signal);
}
