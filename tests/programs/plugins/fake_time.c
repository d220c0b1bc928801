// A library to preload, which sets the wall clock a day ahead and moves deadlines back to match.
#include <dlfcn.h>
#include <pthread.h>
#include <time.h>

enum { DAY = 24 * 60 * 60 };

int clock_gettime(clockid_t clock, struct timespec* now) {
  __typeof__(clock_gettime)* next = dlsym(RTLD_NEXT, "clock_gettime");
  const int result = next(clock, now);
  if (clock == CLOCK_REALTIME) now->tv_sec += DAY;
  return result;
}

int pthread_cond_timedwait(pthread_cond_t* cond, pthread_mutex_t* mutex,
                           const struct timespec* deadline) {
  __typeof__(pthread_cond_timedwait)* next =
      dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
  return next(cond, mutex, &(struct timespec){deadline->tv_sec - DAY, deadline->tv_nsec});
}
