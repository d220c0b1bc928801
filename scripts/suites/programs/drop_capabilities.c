// libcap, linked with libpsx, drops the capabilities of every thread that the program has started.
// No kernel thread may keep any, as each runs in the program's memory. Needs root.
#include <err.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/capability.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 8 };
static atomic_int started;
static atomic_bool over;

// A child with no environment, and so no preload, sees the kernel's own list of threads.
static bool any_kernel_thread_is_capable(void) {
  char* arguments[] = {
      "sh", "-c", "cat /proc/$PPID/task/*/status | grep -Eq '^Cap(Inh|Prm|Eff|Amb):.*[1-9a-f]'",
      nullptr};
  char* environment[] = {nullptr};
  pid_t child = 0;
  int status = 0;
  if (posix_spawn(&child, "/bin/sh", nullptr, nullptr, arguments, environment) != 0 ||
      waitpid(child, &status, 0) != child || !WIFEXITED(status) || WEXITSTATUS(status) > 1) {
    errx(1, "cannot look at the kernel's threads");
  }
  return WEXITSTATUS(status) == 0;
}

static void* work(void* sleeps) {
  for (started++; !over;) {
    if (sleeps) usleep(1000);
  }
  cap_t own = cap_get_proc();
  cap_t none = cap_init();
  if (cap_compare(own, none) != 0) errx(1, "a thread still has %s", cap_to_text(own, nullptr));
  cap_free(own);
  cap_free(none);
  return nullptr;
}

int main(void) {
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++) {
    if (pthread_create(&threads[i], nullptr, work, (void*)(i % 4)) != 0) errx(1, "no thread");
  }
  while (started < THREADS) usleep(1000);
  if (!any_kernel_thread_is_capable()) errx(1, "there are no capabilities to drop");
  cap_t none = cap_init();
  if (cap_set_proc(none) != 0) err(1, "cap_set_proc");
  cap_free(none);
  if (any_kernel_thread_is_capable()) errx(1, "a kernel thread has kept capabilities");
  over = true;
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], nullptr);
}
