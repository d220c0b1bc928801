// A library whose constructor starts a thread. Linked into a program, it runs before the
// constructors of preloaded libraries.
#include <pthread.h>
#include <semaphore.h>

sem_t early_thread_may_end;
pthread_t early_thread;

static void* wait_to_end(void* result) {
  sem_wait(&early_thread_may_end);
  return result;
}

__attribute__((constructor)) static void start_early_thread(void) {
  sem_init(&early_thread_may_end, 0, 0);
  pthread_create(&early_thread, nullptr, wait_to_end, &early_thread_may_end);
}
