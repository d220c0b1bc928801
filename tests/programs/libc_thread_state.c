// The state libc keeps for each thread (locale, h_errno, resolver options, dlerror text)
// is not shared with other threads.
#include <dlfcn.h>
#include <locale.h>
#include <netdb.h>
#include <resolv.h>

#include "tests/programs/support/program.h"

enum { THREADS = 12 };

static void* worker(void* arg) {
  int id = (int)(long)arg;
  char missing[64];
  snprintf(missing, sizeof missing, "no_such_symbol_%02d", id);
  locale_t locale = duplocale(LC_GLOBAL_LOCALE);
  CHECK_THAT(locale && uselocale(locale), "could not set a thread locale");
  struct addrinfo hints = {
      .ai_flags = AI_NUMERICHOST, .ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  for (int i = 0; i < 30; i++) {
    struct addrinfo* found;
    CHECK_THAT(getaddrinfo("127.0.0.1", nullptr, &hints, &found) == 0, "getaddrinfo failed");
    freeaddrinfo(found);
    h_errno = 100 + id;
    _res.retry = 100 + id;
    CHECK_THAT(!dlsym(RTLD_DEFAULT, missing), "found a symbol that does not exist");
    usleep(300);
    CHECK_THAT(h_errno == 100 + id, "h_errno is shared between threads");
    CHECK_THAT(_res.retry == 100 + id, "resolver state is shared between threads");
    const char* text = dlerror();
    CHECK_THAT(text && strstr(text, missing), "dlerror lost this thread's message");
    CHECK_THAT(uselocale(nullptr) == locale, "the thread's locale changed");
  }
  uselocale(LC_GLOBAL_LOCALE);
  freelocale(locale);
  return nullptr;
}

CASE(libc_state_is_per_thread) { run_threads(THREADS, worker); }
