// What the plugins offer to the programs that load them.
#pragma once

#include <pthread.h>

struct Turns {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  int count;
};

// Compiled into both the program and the plugin, so that each calls the libc that it was bound to.
static inline void take_turns(struct Turns* turns, int side) {
  for (int round = 0; round < 200; round++) {
    pthread_mutex_lock(&turns->mutex);
    while (turns->count % 2 != side) pthread_cond_wait(&turns->changed, &turns->mutex);
    turns->count++;
    pthread_cond_signal(&turns->changed);
    pthread_mutex_unlock(&turns->mutex);
  }
}

struct Plugin {
  int* (*dynamic_storage)(void);  // both start as 7 in every thread
  int* (*static_storage)(void);
  // Takes the odd turns on a new thread.
  pthread_t (*start_taking_turns)(struct Turns* turns);
  // Reads a byte with an instruction of the plugin's own.
  long (*read_byte)(int fd, char* byte);
};
