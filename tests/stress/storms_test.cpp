// Each storm, briefly: on the kernel, and on each number of Ps with and without chaos.
#include "tests/stress/expect_pass.h"

namespace weft::test {
namespace {

constexpr long kMilliseconds = 300;

void weather(const std::string& name) {
  const Outcome native = Trial{"storms", name, {assignment("MILLISECONDS", 0)}}.natively();
  ASSERT_THAT(native, native.ok());
  long seed = 0;
  for (const int procs : proc_counts()) {
    expect_pass(run_storm(name, ++seed, kMilliseconds, {.procs = procs}));
    ++seed;
    expect_pass(run_storm(name, seed, kMilliseconds, under_chaos(procs, seed)));
  }
}

}  // namespace

TestSuite(storms, .timeout = 900);

Test(storms, timeouts) { weather("timeouts"); }
Test(storms, interruptions) { weather("interruptions"); }
Test(storms, processes) { weather("processes"); }
Test(storms, connections) { weather("connections"); }
Test(storms, threads) { weather("threads"); }
Test(storms, collector) { weather("collector"); }
Test(storms, handing_back) { weather("handing_back"); }
Test(storms, going_dormant) { weather("going_dormant"); }

}  // namespace weft::test
