// Each thread has its own C++ exception state, also while it sleeps in a catch block or in a
// destructor run by unwinding.
#include <exception>

#include "tests/programs/support/program.h"

constexpr long THREADS = 12;

struct Error {
  long owner;
};

struct SlowDestructor {
  ~SlowDestructor() {
    usleep(200);
    CHECK_THAT(std::uncaught_exceptions() == 1, "uncaught_exceptions counts other threads");
  }
};

static void* worker(void* arg) {
  long id = reinterpret_cast<long>(arg);
  for (int i = 0; i < 30; i++) {
    CHECK_THAT(!std::current_exception(), "another thread's exception is current here");
    try {
      try {
        SlowDestructor slow;
        throw Error{id};
      } catch (const Error& error) {
        usleep(100 + 20 * id);
        CHECK_THAT(error.owner == id, "the exception was destroyed while being handled");
        throw;
      }
    } catch (const Error& error) {
      CHECK_THAT(error.owner == id, "rethrow threw another thread's exception");
    }
  }
  return nullptr;
}

CASE(exceptions_are_per_thread) { run_threads(THREADS, worker); }
