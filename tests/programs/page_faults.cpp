// A thread that waits in a page fault holds up no other, so another thread can serve the fault.
#include <semaphore.h>

#include "tests/programs/support/lazy_page.h"

namespace {

// The server has no head start: it sleeps until every thread has had time to fault.
template <class Touch>
void check_faults_are_served(LazyPage::Faults faults, const Touch& touch) {
  constexpr int kThreads = 10;
  const LazyPage page(faults);
  const pthread_t server = start([&] {
    settle();
    page.serve();
  });
  Threads(kThreads, [&](int) { touch(page.address()); }).join();
  join(server);
}

}  // namespace

THREAD_CASE(in_the_program, PERHAPS_BOUND("page_fault")) {
  check_faults_are_served(LazyPage::kOfTheProgram,
                          [](const volatile char* page) { CHECK_EQUAL(*page, 0); });
}

THREAD_CASE(on_the_argument_of_a_sleep) {
  check_faults_are_served(LazyPage::kOfTheKernelToo, [](const char* page) {
    CHECK_EQUAL(nanosleep(reinterpret_cast<const timespec*>(page), nullptr), 0);
  });
}

THREAD_CASE(on_the_buffer_of_a_write) {
  check_faults_are_served(LazyPage::kOfTheKernelToo, [](const char* page) {
    int ends[2];
    CHECK_EQUAL(pipe(ends), 0);
    CHECK_EQUAL(write(ends[1], page, 1), 1);
  });
}

THREAD_CASE(just_after_waking_the_server_while_another_thread_computes) {
  const LazyPage page(LazyPage::kOfTheKernelToo);
  sem_t needed;
  sem_init(&needed, 0, 0);
  const pthread_t server = start([&] {
    CHECK_EQUAL(sem_wait(&needed), 0);
    page.serve();
  });
  int ends[2];
  CHECK_EQUAL(pipe(ends), 0);
  settle();
  std::atomic<bool> computing = false;
  std::atomic<bool> written = false;
  const pthread_t busy = start([&] {
    computing = true;
    spin_until(written);
  });
  spin_until(computing);
  CHECK_EQUAL(sem_post(&needed), 0);
  CHECK_EQUAL(write(ends[1], page.address(), 1), 1);
  written = true;
  join(server);
  join(busy);
}
