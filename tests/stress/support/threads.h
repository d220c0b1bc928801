// Threads that own their closures and their random generators, and a semaphore to pace them.
#pragma once

#include <semaphore.h>

#include <functional>
#include <vector>

#include "tests/programs/support/program.h"
#include "tests/stress/support/random.h"

pthread_t spawn(std::function<void()> body, const pthread_attr_t* attributes = nullptr);

// Threads that are joined together, at the latest when the crew goes out of scope.
class Crew {
 public:
  Crew() = default;
  ~Crew() { join_all(); }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  void add(std::function<void()> body) { threads_.push_back(spawn(std::move(body))); }
  // Each thread gets its index and a generator of its own, seeded from `random`.
  void add(int count, Random& random, const std::function<void(int, Random&)>& body);
  void join_all();

  [[nodiscard]] const std::vector<pthread_t>& threads() const { return threads_; }

 private:
  std::vector<pthread_t> threads_;
};

class Semaphore {
 public:
  Semaphore() { sem_init(&semaphore_, 0, 0); }
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  void post(int count = 1) {
    while (count-- > 0) CHECK(sem_post(&semaphore_) == 0);
  }
  void wait(int count = 1) {
    while (count-- > 0) CHECK(TEMP_FAILURE_RETRY(sem_wait(&semaphore_)) == 0);
  }
  sem_t* get() { return &semaphore_; }

 private:
  sem_t semaphore_{};
};

// The library is dormant until a process has had a second thread.
inline void become_threaded() {
  join(spawn([] {}));
}
