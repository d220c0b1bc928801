// Threads get a kernel thread for what they are seen to do, and come back when they change.
#include "tests/preload/programs.h"

namespace weft::test {
namespace {

constexpr long kTurns = 100'000;  // as in the subject

PreloadedOutcome play(const std::string& role, const Preload& preload = {.procs = 0}) {
  PreloadedOutcome outcome = run_preloaded(subject("placing", role), preload);
  ASSERT_THAT(outcome, outcome.status == 0 && outcome.ran(kOnPs));
  return outcome;
}

}  // namespace

TestSuite(placement, .timeout = 240);

Test(placement, of_threads_that_compute) {
  for (const char* role : {"compute", "compute_in_vectors"}) {
    const PreloadedOutcome outcome = play(role);
    EXPECT_THAT(outcome, outcome.stats["placements"] >= outcome.stats["procs"]);
  }
}

Test(placement, is_bounded) {
  const PreloadedOutcome outcome = play("compute_in_a_crowd");
  const long most = 64 + 8 * outcome.stats["procs"];
  EXPECT_THAT(outcome, outcome.stats["placed_peak"] > 0 && outcome.stats["placed_peak"] <= most);
}

Test(placement, of_a_thread_that_sleeps_in_the_kernel) {
  const PreloadedOutcome outcome = play("sleep_in_the_kernel");
  EXPECT_THAT(outcome, outcome.stats.placed_because.contains("sleeping_in_kernel"));
  EXPECT_THAT(outcome, outcome.stats["handoffs"] < 50);
}

Test(placement, of_a_thread_that_waits_alone) {
  for (const char* role : {"tick", "serve_another_process"}) {
    const PreloadedOutcome outcome = play(role);
    EXPECT_THAT(outcome, outcome.stats.placed_because.contains("waiting_alone"));
  }
}

Test(placement, spares_threads_that_wait_for_each_other) {
  const PreloadedOutcome outcome = play("take_turns");
  EXPECT_THAT(outcome, outcome.stats["placements"] < 10);
}

// A turn on a kernel thread is no switch, but neither is one that needed no wait.
Test(placement, ends_when_threads_begin_to_wait_for_each_other) {
  const PreloadedOutcome outcome = play("sleep_in_the_kernel_and_then_take_turns");
  EXPECT_THAT(outcome,
              outcome.stats["placements"] >= 2 && outcome.stats["switches"] > kTurns / 100);
}

// The role ends once the kernel threads have gone.
Test(placement, ends_in_a_long_wait) {
  const PreloadedOutcome outcome = play("sleep_in_the_kernel_and_then_wait_for_good");
  EXPECT_THAT(outcome, outcome.stats["placed_peak"] >= 10);
}

Test(placement, does_not_show) {
  for (const char* role :
       {"keep_cpu_time_across_moves", "be_profiled", "time_out_while_ids_change"}) {
    const PreloadedOutcome outcome = play(role);
    EXPECT_THAT(outcome, outcome.stats["placements"] > 0);
  }
}

Test(placement, of_a_few_threads_beside_rivals) {
  const PreloadedOutcome outcome = play("few_beside_rivals");
  EXPECT_THAT(outcome, outcome.stats["placements"] >= 4);
}

Test(placement, ps_are_lent_to_many_threads_beside_rivals) {
  const PreloadedOutcome outcome = play("many_beside_rivals");
  const long unplaced = outcome.stats["kernel_threads_peak"] - outcome.stats["placed_peak"];
  EXPECT_THAT(outcome, unplaced > outcome.stats["procs"] + 4);
}

Test(placement, ps_that_were_withheld_come_back) {
  const PreloadedOutcome outcome =
      play("take_turns_and_then_need_two_ps", {.procs = 2, .environment = {"WEFT_PREEMPT=0"}});
  EXPECT_THAT(outcome, outcome.stats["steals"] > 0);
}

// In the order of the queue it never would.
Test(placement, a_brief_thread_runs_before_its_computing_waker) {
  const PreloadedOutcome outcome = play("wake_and_compute", {.procs = 1});
  EXPECT_THAT(outcome, std::stol(outcome.output) >= 20);
}

Test(placement, a_yielder_and_a_hog_starve_no_sleeper) {
  play("sleep_beside_a_yielder_and_a_hog", {.procs = 1});
}

Test(placement, a_blocked_sample_cuts_no_call_short) { play("block_the_profilers_signal"); }

Test(placement, is_off_with_an_explicit_number_of_ps) {
  for (const char* role : {"compute", "sleep_in_the_kernel", "tick"}) {
    const PreloadedOutcome outcome = play(role, {.procs = 2});
    EXPECT_THAT(outcome, outcome.stats["placements"] == 0);
  }
}

Test(placement, is_forced_by_chaos) {
  const PreloadedOutcome outcome =
      play("take_turns", {.procs = 2, .environment = {"WEFT_CHAOS=1"}});
  EXPECT_THAT(outcome, outcome.stats.placed_because.contains("chaos"));
}

Test(placement, ps_follow_the_affinity) {
  run_natively_or_skip({subject("placing", "get_more_cpus")});
  const PreloadedOutcome outcome = play("get_more_cpus");
  EXPECT_THAT(outcome, outcome.stats["procs"] == 1 && outcome.stats["steals"] > 0);
}

}  // namespace weft::test
