// The scheduler with next to nothing above it. Its fibers have no thread block of glibc's, so they
// must keep away from malloc and the rest of libc, and they are preempted only where they ask.
#pragma once

#include <string>

#include "core/model/machine.h"

namespace weft::test {

struct Scenario {
  uint32_t procs;
  void (*main_fiber)();  // fails by check(), or by never returning
  void (*before_start)() = [] {};
};

// Runs it in a child process, and asserts that its main fiber returned.
void play(const Scenario& scenario);

// Runs it in a child process, and says how that ended.
struct Ending {
  int wait_status;
  std::string errors;
};
Ending play_to_the_end(const Scenario& scenario);

// The rest is for its fibers.

Fiber& spawn(void (*body)());
// Parks until every spawned fiber has ended. Main fiber only.
void join_all();

void sleep_for(Nanos delay);
// What the exit from weft does between two stretches of the program's code.
void offer_preemption();

}  // namespace weft::test
