// A thread that spins lets the one that it waits for run, and cannot tell.
#include "tests/preload/programs.h"

namespace weft::test {
namespace {

// Each role prints how many turns its threads took, for each of which one had to give way.
PreloadedOutcome play(const std::string& role, int procs) {
  PreloadedOutcome outcome = run_preloaded(subject("spinning", role), {.procs = procs});
  ASSERT_THAT(outcome, outcome.status == 0 && outcome.ran(kOnPs));
  return outcome;
}

void check_is_patched(const std::string& role) {
  const PreloadedOutcome outcome = play(role, 1);
  const long turns = std::stol(outcome.output);
  EXPECT_THAT(outcome, outcome.stats["switches"] >= turns);
  EXPECT_THAT(outcome, outcome.stats["preemptions"] < turns / 2);
  play(role, 0);
}

}  // namespace

TestSuite(spinning, .timeout = 240);

Test(spinning, beside_a_pause) { check_is_patched("beside_a_pause"); }
Test(spinning, in_a_loop_that_is_entered_at_its_test) { check_is_patched("entered_at_its_test"); }
Test(spinning, with_no_pause) { check_is_patched("with_no_pause"); }
Test(spinning, under_signals) { check_is_patched("under_signals"); }

Test(spinning, that_cannot_be_patched_is_preempted_and_not_placed) {
  const PreloadedOutcome outcome = play("in_generated_code", 0);
  EXPECT_THAT(outcome, outcome.stats["preemptions"] > std::stol(outcome.output) / 10);
}

}  // namespace weft::test
