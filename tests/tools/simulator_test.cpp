// The simulator, and through it the scheduler on many cores. Its time is virtual, so no result here
// depends on this machine's speed.
#include "tests/harness/expect.h"
#include "tests/harness/files.h"
#include "tests/harness/process.h"

namespace weft::test {
namespace {

Outcome simulate(const Words& options) {
  Words arguments{built("simulate/virtual")};
  arguments.append_range(options);
  return run({.arguments = arguments, .limit_seconds = 500});
}

}  // namespace

TestSuite(simulator, .timeout = 600);

// The short form of `make simulate`. It also bounds the line moves for each operation.
Test(simulator, scheduler_meets_its_targets_up_to_64_cores) {
  const Outcome outcome =
      simulate({"--cores", "16,64", "barrier", "reads", "pool", "server", "sleepers"});
  EXPECT_THAT(outcome, outcome.status == 0 && contains(outcome.output, "No target is missed"));
}

Test(simulator, gives_the_same_result_every_time) {
  const Words options{"--cores", "8", "--line", "70"};
  const Outcome first = simulate(options);
  const Outcome second = simulate(options);
  EXPECT_THAT(first, contains(first.output, "spawn on 8 cores"));
  EXPECT_THAT(second, second.output == first.output);
}

Test(simulator, fails_for_a_missed_target_and_names_the_hottest_lines) {
  const Outcome outcome = simulate({"--cores", "16", "--line", "3000", "barrier"});
  EXPECT_THAT(outcome, outcome.status == 1 && contains(outcome.output, "Missed: barrier on 16"));
  EXPECT_THAT(outcome, contains(outcome.output, "moves  wait table"));
}

Test(simulator, names_a_bad_option) {
  for (const auto& [options, complaint] : std::initializer_list<std::pair<Words, std::string>>{
           {{"--cores", "1"}, "--cores takes whole numbers from 2 to 256"},
           {{"--cores", "2,"}, "--cores takes"},
           {{"--wake", "1,2"}, "--wake takes one number"},
           {{"--speed"}, "--speed"},
           {{"nothing"}, "no workload \"nothing\""}}) {
    const Outcome outcome = simulate(options);
    EXPECT_THAT(outcome, outcome.status == 2 && contains(outcome.errors, complaint));
  }
}

Test(simulator, workloads_run_on_this_machine_too) {
  if (run({{"nproc"}}).output == "1\n") cr_skip_test("needs two cores");
  const Outcome outcome =
      run({.arguments = {built("simulate/real"), "--cores", "2", "server"}, .limit_seconds = 500});
  EXPECT_THAT(outcome, outcome.status == 0 && contains(outcome.output, "Measured share"));
  EXPECT_THAT(outcome,
              contains(outcome.output, "\nserver ") && contains(outcome.output, "--wake "));
}

}  // namespace weft::test
