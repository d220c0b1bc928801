// A little of everything that needs weft's machinery: locks, timers, pipes and sockets, a signal, a
// call that blocks its kernel thread, and a loop that must be preempted. Its threads and
// descriptors exist from construction, so `run` works when no more can be had. It uses none of the
// kernel features that the sandboxes refuse.
#pragma once

#include "tests/stress/support/channels.h"
#include "tests/stress/support/threads.h"

class Exercise {
 public:
  Exercise();
  ~Exercise();

  // Once only. Checks every result.
  void run();

 private:
  void add(const std::function<void()>& body);
  void add_stream(const Channel& channel);

  const Channel pipe_ = make_pipe();
  const Channel sockets_ = make_unix_pair();
  const Channel idle_ = make_pipe();
  const int lock_holder_ = open(".", O_RDONLY);
  const int lock_waiter_ = open(".", O_RDONLY);
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  int count_ = 0;  // under mutex_
  std::atomic<bool> spinning_ = false;
  std::atomic<bool> over_ = false;
  Semaphore ready_;
  Semaphore go_;
  Crew crew_;
};
