// What the exports do for threads that have been fibers: see shims/withdrawal/former.h.
#pragma once

#include <pthread.h>

#include "core/base/clock.h"
#include "shims/report/report.h"

namespace weft {

inline bool threads_were_given_back() { return report::state == report::State::given_back; }

// Before glibc works on a lock: if a thread's old id stands in it as the owner, puts its tid there.
void rename_owner_of(pthread_mutex_t* mutex);
void rename_owner_of(pthread_rwlock_t* lock);

// The id that gettid() has given the calling thread as a fiber, if that was not its tid. Otherwise
// 0.
int32_t own_made_up_tid();

// What the calling thread has used beside the time on its kernel thread's clock.
Nanos own_earlier_cpu_time();

// clock_gettime of a thread's clock, which may be named by an old id.
int read_former_threads_clock(clockid_t clock, timespec* time);

// While every thread is stopped. Sends glibc's own calls of the functions that check a lock's owner
// to the exports, and has syscall() translate made-up tids.
void catch_old_ids();

}  // namespace weft
