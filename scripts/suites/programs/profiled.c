// A second thread asks gperftools for a timer of its own, and computes for twenty of its periods.
#include <pthread.h>
#include <time.h>

// From <gperftools/profiler.h>, so that this file can be linted without the package.
void ProfilerRegisterThread(void);

static void* compute(void* nothing) {
  ProfilerRegisterThread();
  struct timespec used;
  do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  while (used.tv_sec == 0 && used.tv_nsec < 200000000);
  return nothing;
}

int main(void) {
  pthread_t thread;
  return pthread_create(&thread, nullptr, compute, nullptr) != 0 ||
         pthread_join(thread, nullptr) != 0;
}
