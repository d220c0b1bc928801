// The harness catches a wrong expectation, and counts no skip as a pass.
#include <cstdlib>

#include "tests/preload/programs.h"

namespace weft::test {
namespace {

const std::string kPlacements = subject("placements", "")[0];

PreloadedOutcome run_placement(const std::string& name) {
  PreloadedOutcome outcome = run_preloaded({kPlacements, name}, {.strict = false});
  ASSERT_THAT(outcome, outcome.ok());
  return outcome;
}

void check_fits_no_case(const PreloadedOutcome& outcome) {
  for (const std::string& name : cases_of(kPlacements)) {
    EXPECT_THAT(outcome, !outcome.ran(declared_placement(kPlacements, name)));
  }
}

// Runs tests of this runner, as `make test` does.
Outcome run_all(const std::string& filter, const std::string& variable) {
  return run({{in_checkout("tests/harness/run-all"), variable, built("tests/preload/run"), "--",
               "--filter", filter}});
}

}  // namespace

TestSuite(harness, .timeout = 240);

Test(harness, run_fits_its_own_declaration_and_no_other) {
  const Words names = cases_of(kPlacements);
  for (const std::string& name : names) {
    const PreloadedOutcome outcome = run_placement(name);
    EXPECT_THAT(outcome, !outcome.ran(kDormant));
    for (const std::string& other : names) {
      cr_expect(outcome.ran(declared_placement(kPlacements, other)) == (other == name),
                "against the notes of %s: %s", other.c_str(), outcome.report().c_str());
    }
  }
}

Test(harness, wrong_cause_or_reason_is_caught) {
  const PreloadedOutcome bound = run_placement("bound_for_two_causes");
  EXPECT_THAT(bound, !bound.ran(bound_for({"inherited", "prctl"})));
  EXPECT_THAT(bound, !bound.ran({.perhaps_bound = {"inherited"}}));
  EXPECT_THAT(bound,
              bound.ran({.bound = {"setpriority"}, .perhaps_bound = {"inherited", "prctl"}}));
  const PreloadedOutcome aside = run_placement("aside");
  EXPECT_THAT(aside, !aside.ran(aside_for("sanitizer")));
}

Test(harness, activation_alone_is_not_running_on_fibers) {
  const PreloadedOutcome outcome = run_placement("only_main");
  EXPECT_THAT(outcome, outcome.stats.state == "active");
  check_fits_no_case(outcome);
}

Test(harness, process_without_threads_is_only_dormant) {
  const PreloadedOutcome outcome = run_placement("no_thread");
  EXPECT_THAT(outcome, outcome.ran(kDormant));
  check_fits_no_case(outcome);
}

Test(harness, one_misplaced_child_is_caught) {
  check_fits_no_case(run_placement("one_child_of_two_stands_aside"));
}

// The case passes with any library in weft's place, so only its placement can fail it.
Test(harness, case_fails_if_the_tested_library_makes_no_fibers) {
  const Outcome outcome = run_all("programs/floating_point__modes_are_private",
                                  "TESTED_LIBRARY=" + built("tests/programs/plugins/plugin.so"));
  EXPECT_THAT(outcome, outcome.status == 1 && contains(outcome.errors, "ours.ran(declared)"));
  EXPECT_THAT(outcome, contains(outcome.output, "Skipped: 0\nFailed:\n"));
}

// The test runs itself again, and skips the second time.
Test(harness, skip_is_listed_and_is_no_pass) {
  if (std::getenv("SKIP_THIS") != nullptr) cr_skip_test("needs a reason");
  const Outcome outcome = run_all("harness/skip_is_listed_and_is_no_pass", "SKIP_THIS=1");
  EXPECT_THAT(outcome, outcome.status == 0 && contains(outcome.errors, "Passing: 0 "));
  EXPECT_THAT(outcome,
              contains(outcome.output,
                       "Skipped: 1\n  harness/skip_is_listed_and_is_no_pass: needs a reason"));
}

}  // namespace weft::test
