// A race for `weft stress` to find: the lock is released between a check and the act that relies on
// it. The window is a few instructions wide, and each thread passes it once.
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

enum { CUSTOMERS = 8 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t doors;
static int balance = 1;

static void* withdraw(void* unused) {
  pthread_barrier_wait(&doors);
  pthread_mutex_lock(&lock);
  const bool covered = balance > 0;
  pthread_mutex_unlock(&lock);
  if (!covered) return unused;
  pthread_mutex_lock(&lock);
  balance--;
  pthread_mutex_unlock(&lock);
  return unused;
}

int main(void) {
  pthread_t threads[CUSTOMERS];
  pthread_barrier_init(&doors, nullptr, CUSTOMERS);
  for (int i = 0; i < CUSTOMERS; i++) pthread_create(&threads[i], nullptr, withdraw, nullptr);
  for (int i = 0; i < CUSTOMERS; i++) pthread_join(threads[i], nullptr);
  puts(balance < 0 ? "overdrawn" : "ok");
  return balance < 0;
}
