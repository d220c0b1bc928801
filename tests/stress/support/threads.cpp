#include "tests/stress/support/threads.h"

#include <memory>

pthread_t spawn(std::function<void()> body, const pthread_attr_t* attributes) {
  using Body = std::function<void()>;
  const auto run = [](void* argument) -> void* {
    const std::unique_ptr<Body> owned(static_cast<Body*>(argument));
    (*owned)();
    return nullptr;
  };
  pthread_t thread{};
  CHECK(pthread_create(&thread, attributes, run, new Body(std::move(body))) == 0);
  return thread;
}

void Crew::add(int count, Random& random, const std::function<void(int, Random&)>& body) {
  for (int index = 0; index < count; ++index) {
    add([body, index, own = Random(random.next())]() mutable { body(index, own); });
  }
}

void Crew::join_all() {
  for (const pthread_t thread : threads_) join(thread);
  threads_.clear();
}
