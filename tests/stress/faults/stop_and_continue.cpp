// Another process stops and continues this one while it works. Nothing is lost, and neither a sleep
// nor a read notices.
#include "tests/programs/support/processes.h"
#include "tests/stress/faults/exercise.h"

namespace {

constexpr int kStops = 30;

void stop_repeatedly(pid_t target) {
  Random random(1);
  for (int stop = 0; stop < kStops; ++stop) {
    usleep(random.below(5000));
    CHECK_EQUAL(kill(target, SIGSTOP), 0);
    WAIT_UNTIL(strstr(text_of("/proc/%d/status", target), "(stopped)") || getppid() != target);
    usleep(random.one_in(6) ? 25'000 : 100);  // at times for longer than a time slice
    CHECK_EQUAL(kill(target, SIGCONT), 0);
  }
}

}  // namespace

CASE(stop_and_continue) {
  const pid_t self = getpid();
  const Channel cue = make_pipe();
  const pid_t stopper = in_child([&] {
    take(cue.in);
    stop_repeatedly(self);
  });
  std::atomic<bool> over = false;
  Crew crew;
  crew.add([&] {
    while (!over) Exercise().run();
  });
  crew.add([&] {
    while (!over) check_lasts_briefly([] { CHECK_EQUAL(nanosleep(&kBrief, nullptr), 0); });
  });
  put(cue.out);
  CHECK_EQUAL(status_of(stopper), 0);
  over = true;
}
