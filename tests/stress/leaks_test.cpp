// The leak checks, with small counts.
#include "tests/stress/expect_pass.h"

namespace weft::test {

TestSuite(leaks, .timeout = 900);

Test(leaks, threads) {
  for (const int procs : proc_counts())
    expect_pass(run_leak_check("threads", 50'000, {.procs = procs}));
}

Test(leaks, connections) {
  for (const int procs : proc_counts()) {
    expect_pass(run_leak_check("connections", 5000, {.procs = procs}));
  }
}

Test(leaks, burst) { expect_pass(run_leak_check("burst", 0, {})); }

}  // namespace weft::test
