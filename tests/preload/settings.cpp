// The settings, as a user meets them.
#include <sched.h>

#include "tests/preload/programs.h"

namespace weft::test {
namespace {

const Words kThreaded = subject("activation", "one_thread");

PreloadedOutcome run_with(const Words& environment, const Words& arguments = kThreaded) {
  return run_preloaded(arguments, {.procs = 0, .environment = environment});
}

void check_refused(const std::string& variable, const std::string& value,
                   const std::string& accepts) {
  const PreloadedOutcome outcome = run_with({variable + '=' + value});
  EXPECT_THAT(outcome, outcome.status != 0 && outcome.status < 128 && outcome.output.empty());
  EXPECT_THAT(outcome, contains(outcome.errors, variable) && contains(outcome.errors, accepts));
  EXPECT_THAT(outcome, lines_of(outcome.errors).size() == 1);
}

void check_number(const std::string& variable, long lowest, long highest) {
  const std::string range = std::to_string(lowest) + " to " + std::to_string(highest);
  for (const std::string& value :
       Words{"many", "1x", "1.5", "99999999999999999999", std::to_string(lowest - 1),
             std::to_string(highest + 1UL)}) {
    check_refused(variable, value, range);
  }
}

// Runs a threaded program that starts another, and returns the child's stats.
Stats stats_of_child(Words environment) {
  const ScratchFolder folder;
  environment.push_back("WEFT_STATS=" + folder / "%p-of-%p.json");
  const PreloadedOutcome outcome = run_with(environment, subject("activation", "threaded_child"));
  ASSERT_THAT(outcome, outcome.status == 0);
  const auto stats_for = [&](const std::string& pid) {
    return Stats::read(folder / (pid + "-of-" + pid + ".json"));
  };
  EXPECT_THAT(outcome, kOnPs.fits(stats_for(std::to_string(outcome.pid)), {}));
  return stats_for(lines_of(outcome.output).back());
}

}  // namespace

TestSuite(settings, .timeout = 240);

Test(settings, bad_value_stops_the_program_before_main) {
  const std::string too_long(70'000, 'x');
#define NUMBER(field, variable, flag, fallback, lowest, highest, ...) \
  check_number(variable, lowest, highest);
#define SWITCH(field, variable, ...) check_refused(variable, "maybe", "1 or 0");
#define PATH(field, variable, ...) check_refused(variable, too_long, "at most");
#define NAMES PATH
#include "core/config/settings.def"
}

Test(settings, procs_is_followed) {
  const PreloadedOutcome outcome = run_with({"WEFT_PROCS=5"});
  EXPECT_THAT(outcome, outcome.stats["procs"] == 5);
}

Test(settings, procs_defaults_to_the_usable_cpus) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  const PreloadedOutcome all = run_with({"WEFT_PROCS="});  // a cgroup's quota may make it fewer
  EXPECT_THAT(all, all.stats["procs"] >= 1 && all.stats["procs"] <= CPU_COUNT(&cpus));
  const PreloadedOutcome one = run_with({}, subject("activation", "one_cpu"));
  EXPECT_THAT(one, one.stats["procs"] == 1);
}

Test(settings, stats_hold_every_counter) {
  const PreloadedOutcome outcome = run_with({});
  for (const char* name : {"procs", "fibers_started", "kernel_threads_peak", "switches", "steals",
                           "preemptions", "handoffs", "netpoll_waits", "traps", "bound_fibers"}) {
    EXPECT_THAT(outcome, outcome.stats.counters.contains(name));
  }
  EXPECT_THAT(outcome, contains(outcome.stats.text, "\"handoff_calls\""));
  EXPECT_THAT(outcome, contains(outcome.stats.text, "\"bound_because\""));
}

Test(settings, each_process_writes_stats_under_its_own_pid) {
  cr_expect(kOnPs.fits(stats_of_child({}), {}));
}

Test(settings, children_can_be_left_on_kernel_threads) {
  // The child has called exec, so it has no library to write stats.
  cr_expect(stats_of_child({"WEFT_CHILDREN=0", "WEFT_STRICT=0"}).text.empty());
}

Test(settings, relative_stats_path_survives_a_change_of_directory) {
  const ScratchFolder folder;
  const Outcome outcome =
      run({.arguments = subject("activation", "change_directory"),
           .environment = {"LD_PRELOAD=" + library_path(), "WEFT_STATS=my stats"},
           .directory = folder.path()});
  EXPECT_THAT(outcome, kOnPs.fits(Stats::read(folder / "my stats"), {}));
}

Test(settings, only_selects_executables_by_name) {
  const PreloadedOutcome chosen = run_with({"WEFT_ONLY=other,activation"});
  EXPECT_THAT(chosen, chosen.status == 0 && chosen.ran(kOnPs));
  const PreloadedOutcome passed_over = run_with({"WEFT_ONLY=other,activ", "WEFT_STRICT=0"});
  EXPECT_THAT(passed_over, passed_over.status == 0 && passed_over.ran(aside_for("WEFT_ONLY")));
}

Test(settings, disable_keeps_weft_out_whatever_else_is_set) {
  const PreloadedOutcome out = run_with({"WEFT_PROCS=many", "WEFT_DISABLE=Yes", "WEFT_STRICT=1"});
  EXPECT_THAT(out, out.status == 0 && out.errors.empty() && out.ran(aside_for("WEFT_DISABLE")));
  const PreloadedOutcome in = run_with({"WEFT_DISABLE=0"});
  EXPECT_THAT(in, in.status == 0 && in.ran(kOnPs));
}

Test(settings, unknown_variable_gets_one_line_and_the_program_runs) {
  const PreloadedOutcome outcome = run_with({"WEFT_PROC=1", "WEFT_EMPTY=", "WEFTY=1"});
  EXPECT_THAT(outcome, outcome.status == 0 && outcome.ran(kOnPs));
  EXPECT_THAT(outcome, outcome.errors ==
                           "weft: \"WEFT_PROC\" is no setting, and is ignored; "
                           "the nearest is WEFT_PROCS\n");
}

Test(settings, unknown_name_stays_text_at_any_length) {
  const PreloadedOutcome outcome = run_with({"weft_\n" + std::string(70'000, '\033') + "=1"});
  EXPECT_THAT(outcome, outcome.status == 0 && outcome.ran(kOnPs));
  EXPECT_THAT(outcome, lines_of(outcome.errors).size() == 1 && !contains(outcome.errors, "\033"));
  EXPECT_THAT(outcome, contains(outcome.errors, "the nearest is WEFT_"));
}

Test(settings, verbose_announces_activation) {
  const PreloadedOutcome outcome = run_with({"WEFT_VERBOSE=1"});
  EXPECT_THAT(outcome, outcome.status == 0 && outcome.errors.starts_with("weft"));
}

}  // namespace weft::test
