// A second thread waits for a second of the real-time clock.
#include <errno.h>
#include <pthread.h>
#include <time.h>

static void* wait_a_second(void* error) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
  struct timespec end;
  clock_gettime(CLOCK_REALTIME, &end);
  end.tv_sec++;
  pthread_mutex_lock(&mutex);
  *(int*)error = pthread_cond_timedwait(&cond, &mutex, &end);
  pthread_mutex_unlock(&mutex);
  return nullptr;
}

int main(void) {
  pthread_t thread;
  int error = 0;
  return pthread_create(&thread, nullptr, wait_a_second, &error) != 0 ||
         pthread_join(thread, nullptr) != 0 || error != ETIMEDOUT;
}
