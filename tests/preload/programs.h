// How the suites name and run the programs that were built for them.
#pragma once

#include "tests/harness/cases.h"
#include "tests/harness/expect.h"
#include "tests/harness/files.h"
#include "tests/harness/preload.h"

namespace weft::test {

inline Words program(const std::string& name, const std::string& its_case) {
  return {built("tests/programs/" + name), its_case};
}

inline Words subject(const std::string& name, const std::string& role) {
  return {built("tests/preload/subjects/" + name), role};
}

inline Placement declared_placement(const Words& arguments) {
  return declared_placement(arguments[0], arguments[1]);
}

// Skips the test if this machine cannot show what the program checks.
inline Outcome run_natively_or_skip(const Command& command) {
  Outcome native = run(command);
  if (native.status == kSkipped) cr_skip_test("%s", native.output.c_str());
  return native;
}

// Runs a case that must pass, with its threads where it says.
inline Stats stats_of(const Words& arguments, const Preload& preload) {
  const PreloadedOutcome outcome = run_preloaded(arguments, preload);
  ASSERT_THAT(outcome, outcome.ok() && outcome.ran(declared_placement(arguments)));
  return outcome.stats;
}

}  // namespace weft::test
