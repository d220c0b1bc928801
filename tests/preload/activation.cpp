// The library is dormant until the first thread, and stands aside where fibers cannot be right.
#include "tests/preload/programs.h"

namespace weft::test {
namespace {

// `until_first_thread` is what the program prints before it starts a thread.
void check_stands_aside(const Words& arguments, const std::string& reason,
                        const std::string& until_first_thread, const Words& environment = {}) {
  const Outcome native = run_natively_or_skip({arguments, environment});
  ASSERT_THAT(native, native.status == 0);

  const PreloadedOutcome lenient =
      run_preloaded(arguments, {.strict = false, .environment = environment});
  EXPECT_THAT(lenient,
              lenient.status == 0 && lenient.output == native.output && lenient.errors.empty());
  EXPECT_THAT(lenient, lenient.ran(aside_for(reason)));

  const PreloadedOutcome strict = run_preloaded(arguments, {.environment = environment});
  EXPECT_THAT(strict,
              strict.status != 0 && !strict.timed_out && strict.output == until_first_thread);
  EXPECT_THAT(strict,
              strict.errors.starts_with("weft: ") && contains(strict.errors, lenient.stats.reason));
}

// Old sanitizer run times cannot cope with the address randomisation of newer kernels.
Words sanitized(const std::string& kind) {
  const Words arguments = subject("sanitized_" + kind, "one_thread");
  return {"setarch", "--addr-no-randomize", arguments[0], arguments[1]};
}

}  // namespace

TestSuite(dormancy, .timeout = 120);

Test(dormancy, process_without_threads_is_untouched) {
  const Outcome native = run({subject("activation", "no_thread")});
  const PreloadedOutcome ours = run_preloaded(subject("activation", "no_thread"));
  EXPECT_THAT(ours, ours.status == 0 && ours.output == native.output && ours.errors.empty());
  EXPECT_THAT(ours, ours.ran(kDormant) && ours.stats["traps"] == 0);
}

Test(dormancy, ends_with_the_first_thread) {
  const PreloadedOutcome outcome = run_preloaded(subject("activation", "one_thread"));
  ASSERT_THAT(outcome, outcome.status == 0 && outcome.ran(kOnPs) && outcome.errors.empty());
  EXPECT_THAT(outcome, outcome.stats["fibers_started"] == 2 && outcome.stats.reason.empty());
}

Test(dormancy, shell_pipeline_works) {
  const PreloadedOutcome outcome = run_preloaded({"sh", "-c", "echo ko | tr ko ok | cat"});
  // The shell itself may end with _exit, and then writes no stats.
  EXPECT_THAT(outcome, outcome.ok() && !outcome.children.empty());
  for (const Stats& child : outcome.children) EXPECT_THAT(outcome, kDormant.fits(child, {}));
}

TestSuite(standing_aside, .timeout = 240);

Test(standing_aside, for_go) { check_stands_aside(subject("go_with_cgo", ""), "a Go program", ""); }

Test(standing_aside, for_address_sanitizer) {
  // Its run time objects to any library that is preloaded before it.
  check_stands_aside(sanitized("address"), "sanitizer", "before\n",
                     {"ASAN_OPTIONS=verify_asan_link_order=0"});
}

Test(standing_aside, for_thread_sanitizer) {
  check_stands_aside(sanitized("thread"), "sanitizer", "before\n");
}

Test(standing_aside, for_a_kernel_thread_that_got_there_first) {
  check_stands_aside(subject("activation", "raw_clone_first"), "a kernel thread was started before",
                     "before\n");
}

Test(standing_aside, for_a_filter_that_allows_little_but_threads) {
  check_stands_aside(subject("sandboxes", "little_but_threads"), "may forbid prctl", "");
}

Test(standing_aside, for_a_filter_that_it_did_not_see) {
  check_stands_aside(subject("sandboxes", "installed_unseen"), "did not see", "");
}

Test(standing_aside, without_opening_a_file_if_a_filter_kills_for_that) {
  const PreloadedOutcome outcome =
      run_preloaded(subject("sandboxes", "only_threads"), {.strict = false});
  EXPECT_THAT(outcome, outcome.ok() && outcome.stats.text.empty());
  // With no stats, only strict mode can tell where the thread would have run.
  const PreloadedOutcome strict = run_preloaded(subject("sandboxes", "only_threads"));
  EXPECT_THAT(strict, strict.status != 0 && contains(strict.errors, "may forbid openat"));
}

Test(standing_aside, for_a_policy_that_forbids_patching) {
  check_stands_aside(subject("activation", "deny_write_execute"), "making memory executable",
                     "before\n");
}

}  // namespace weft::test
