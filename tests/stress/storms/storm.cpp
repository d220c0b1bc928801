#include "tests/stress/storms/storm.h"

#include <sys/prctl.h>

#include <utility>

#include "tests/programs/support/processes.h"
#include "tests/stress/support/deadline.h"
#include "tests/stress/support/parameter.h"

namespace {

// A round takes a few tenths of a second at most on an idle machine.
constexpr int kPatienceSeconds = 60;

// Runs in a process of its own, so that it does not depend on the scheduler that it watches.
void watch(const std::atomic<long>& rounds) {
  CHECK_EQUAL(prctl(PR_SET_PDEATHSIG, SIGKILL), 0);
  long seen = 0;
  for (int stalled = 0; stalled < kPatienceSeconds; ++stalled) {
    sleep(1);
    if (std::exchange(seen, rounds) != rounds) stalled = 0;
  }
  dprintf(STDERR_FILENO, "round %ld has hung for %d s\n", seen + 1, kPatienceSeconds);
  kill(getppid(), SIGABRT);
}

}  // namespace

void run_storm(void (*round)(Random&)) {
  auto& rounds = make_shared<std::atomic<long>>();
  in_child([&] { watch(rounds); });
  signal(SIGPIPE, SIG_IGN);
  Random random(parameter("SEED", 1));
  const Deadline end(parameter("MILLISECONDS", 1000) * 1000);
  do {
    round(random);
    ++rounds;
  } while (!end.passed());
}
