// pthread_create does not call the program's dlopen. A heap profiler may wrap dlopen under its
// lock, and start its timer thread under the same lock.
#include <dlfcn.h>

#include "tests/programs/support/locks.h"

namespace {

// It checks, so that a deadlock is a failure and not a hang.
pthread_mutex_t profiler_lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
int modules;

}  // namespace

extern "C" void* dlopen(const char* name, int flags) noexcept {
  void* library = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"))(name, flags);
  lock(profiler_lock);
  ++modules;
  unlock(profiler_lock);
  return library;
}

CASE(first_thread_under_loader_hook) {
  CHECK(dlsym(RTLD_DEFAULT, "dlopen") == reinterpret_cast<void*>(&dlopen));
  lock(profiler_lock);
  const pthread_t thread = start([] {});
  unlock(profiler_lock);
  join(thread);
}
