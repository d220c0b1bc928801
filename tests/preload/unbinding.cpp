// A binding ends once the kernel state that caused it is the process's again.
#include "tests/preload/programs.h"

namespace weft::test {
namespace {

constexpr long kTurns = 20'000;  // as in the subject

// Each role ends with two threads that take turns. Those are switches only if both are on the Ps.
void check_comes_back(const std::string& role, const std::string& cause) {
  run_natively_or_skip({subject("unbinding", role)});
  const PreloadedOutcome outcome = run_preloaded(subject("unbinding", role), {.procs = 1});
  ASSERT_THAT(outcome, outcome.status == 0 && outcome.ran(bound_for({cause})));
  EXPECT_THAT(outcome, outcome.stats["switches"] >= 2 * kTurns - 10);
}

}  // namespace

TestSuite(unbinding, .timeout = 120);

Test(unbinding, after_an_affinity) { check_comes_back("own_affinity", "sched_setaffinity"); }
Test(unbinding, of_main) { check_comes_back("affinity_of_main", "sched_setaffinity"); }
Test(unbinding, by_another_thread) { check_comes_back("affinity_of_another", "sched_setaffinity"); }
Test(unbinding, after_a_policy) { check_comes_back("policy", "sched_setscheduler"); }
Test(unbinding, after_a_memory_policy) { check_comes_back("memory_policy", "set_mempolicy"); }

Test(unbinding, needs_every_kind_of_state_restored) {
  const Words arguments = subject("unbinding", "one_of_two");
  run_natively_or_skip({arguments});
  const PreloadedOutcome outcome = run_preloaded(arguments, {.procs = 1});
  EXPECT_THAT(outcome, outcome.status == 0 && outcome.stats["bound_fibers"] == 2);
}

}  // namespace weft::test
