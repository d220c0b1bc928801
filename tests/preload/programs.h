// How the suites name and run the programs that were built for them.
#pragma once

#include "tests/harness/expect.h"
#include "tests/harness/files.h"
#include "tests/harness/preload.h"

namespace weft::test {

// A program's status when this machine cannot show what it checks. Its output says why.
inline constexpr int kSkipped = 77;

inline Words program(const std::string& name, const std::string& its_case) {
  return {built("tests/programs/" + name), its_case};
}

inline Words subject(const std::string& name, const std::string& role) {
  return {built("tests/preload/subjects/" + name), role};
}

// Runs a case that must pass on fibers.
inline Stats stats_of(const Words& arguments, const Preload& preload) {
  const PreloadedOutcome outcome = run_preloaded(arguments, preload);
  ASSERT_THAT(outcome, outcome.ok() && outcome.ran_on_fibers());
  return outcome.stats;
}

}  // namespace weft::test
