// Locks exclude also at the moments when a second thread starts or stops using them beside the
// first.
#include "tests/programs/support/program.h"

THREAD_CASE(a_lone_user_is_joined_again_and_again) {
  constexpr int kVisits = 300;
  constexpr int kTurnsPerVisit = 2000;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  long counted = 0;
  const auto count = [&] {
    CHECK_EQUAL(pthread_mutex_lock(&mutex), 0);
    ++counted;
    CHECK_EQUAL(pthread_mutex_unlock(&mutex), 0);
  };
  std::atomic<bool> stop = false;
  long resident_turns = 0;
  const pthread_t resident = start([&] {
    for (; !stop; ++resident_turns) count();
  });
  for (int visit = 0; visit < kVisits; ++visit) {
    usleep(1500);
    for (int turn = 0; turn < kTurnsPerVisit; ++turn) count();
  }
  stop = true;
  join(resident);
  CHECK_EQUAL(counted, resident_turns + long{kVisits} * kTurnsPerVisit);
}
