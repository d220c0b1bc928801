// A thread that waits in a page fault holds up no other, so another thread can serve the fault.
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

THREAD_CASE(in_the_program) {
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
