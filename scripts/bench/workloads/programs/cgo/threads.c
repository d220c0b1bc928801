// The C side of main.go: a counter under a mutex, and a thread that calls back into Go.
#include <pthread.h>

long twice(long value);  // exported by main.go

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long count;

static void* body(void* argument) { return (void*)twice((long)argument); }

long add(long amount) {
  pthread_mutex_lock(&lock);
  const long total = count += amount;
  pthread_mutex_unlock(&lock);
  return total;
}

long on_thread(long value) {
  pthread_t thread;
  void* result;
  if (pthread_create(&thread, nullptr, body, (void*)value) || pthread_join(thread, &result))
    return -1;
  return (long)result;
}
