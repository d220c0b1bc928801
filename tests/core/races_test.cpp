// ThreadSanitizer's verdict on subjects/races.cpp.
#include "tests/harness/expect.h"
#include "tests/harness/files.h"
#include "tests/harness/process.h"

namespace weft::test {

TestSuite(races, .timeout = 120);

Test(races, shared_structures_have_none) {
  const Outcome outcome = run({{built("tests/core/races")}});
  EXPECT_THAT(outcome, outcome.ok());
}

Test(races, planted_relaxed_store_is_caught) {
  const Outcome outcome = run({{built("tests/core/races"), "planted"}});
  EXPECT_THAT(outcome, contains(outcome.errors, "ThreadSanitizer: data race"));
}

}  // namespace weft::test
