// `weft compare`: measures whether fibers help a command.
#include <iostream>

#include "scripts/command/compare/formats.h"
#include "scripts/command/compare/json_export.h"
#include "scripts/command/compare/trial.h"
#include "scripts/command/executable.h"
#include "scripts/command/setting_rows.h"
#include "scripts/command/subcommands.h"

namespace weft::command {

const Usage kCompareUsage{
    .name = "compare",
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "Measure whether fibers make a command faster.",
    .description =
        "Times COMMAND with hyperfine on kernel threads, on kernel threads pinned to one core, and "
        "on fibers, taking turns. Shows the mean time, CPU time and peak memory, the spread (the "
        "standard "
        "deviation) and the ratio to kernel threads, where more than 1 is better. Ends with a "
        "verdict: faster, no gain, slower, or weft was not active.",
    .options =
        {{"runs", "N", "How many measured runs of each kind. Default: 5."},
         {"warmup", "N", "How many runs on fibers come first, unmeasured. Default: 1."},
         {"limit", "SECONDS", "Give up on a run that lasts longer. Default: 600."},
         {"metric", "REGEX",
          "Compare a figure in the output instead of the time: the number in the first group of "
          "the last line that matches, with its unit, such as ms, MB or k. More is better. Give it "
          "again for more figures, each with its verdict."},
         {"lower-is-better", "", "The --metric before this option is a cost, such as a latency."},
         {"operations", "COUNT",
          "Also show CPU time and memory for each operation. COUNT is how many a run makes, or a "
          "regular expression that finds that number in the output."},
         {"prepare", "SHELL", "Run this shell command before each run, unmeasured."},
         {"load", "SHELL",
          "COMMAND is a server. For each run, start it, time this shell command as its client, "
          "which is never preloaded or pinned, and stop it with SIGTERM."},
         {"ready", "SHELL",
          "The server is up once this shell command succeeds. Default: once it listens on a "
          "socket."},
         {"warmup-load", "SHELL",
          "Run this shell command, unmeasured, each time the server is up and before the load."},
         {"json", "PATH", "Also write the verdict and every run's figures as JSON."},
         {"markdown", "PATH", "Also write the table and the verdict as Markdown."}},
    .settings = setting_options("WEFT_STATS"),
    .example = "weft compare -- sysbench threads --threads=64 --events=2000 --time=0 run",
};

namespace {

constexpr struct {
  const char* option;
  std::string (*format)(const Plan&, const Results&);
} kExports[] = {{"json", as_json}, {"markdown", as_markdown}};

// Each --lower-is-better belongs to the --metric before it, or to the only one.
std::vector<Metric> metrics_from(const Arguments& arguments) {
  std::vector<Metric> metrics;
  bool has_early_direction = false;
  for (const auto& [name, value] : arguments.given()) {
    if (name == "metric") metrics.emplace_back("--metric", value);
    if (name != "lower-is-better") continue;
    (metrics.empty() ? has_early_direction : metrics.back().lower_is_better) = true;
  }
  if (!has_early_direction) return metrics;
  if (metrics.size() != 1) {
    throw Failure("with several metrics, put --lower-is-better after each --metric that is a cost");
  }
  metrics[0].lower_is_better = true;
  return metrics;
}

Plan plan_from(const Arguments& arguments) {
  for (const auto& [option, needed] :
       {std::pair{"lower-is-better", "metric"}, {"ready", "load"}, {"warmup-load", "load"}}) {
    if (arguments.has(option) && !arguments.has(needed)) {
      throw Failure(fmt::format("--{} needs --{}", option, needed));
    }
  }
  std::optional<double> fixed_operations;
  std::optional<Metric> printed_operations;
  if (const std::optional<std::string> text = arguments.text("operations")) {
    if (trimmed(*text).find_first_not_of("-0123456789,.") == std::string_view::npos) {
      fixed_operations = arguments.number("operations", 0, 1, INT64_MAX);
    } else {
      printed_operations.emplace("--operations", *text);
    }
  }
  return {.preload = Preload(arguments),
          .metrics = metrics_from(arguments),
          .fixed_operations = fixed_operations,
          .printed_operations = printed_operations,
          .prepare = arguments.text("prepare"),
          .load = arguments.text("load"),
          .ready = arguments.text("ready"),
          .warmup_load = arguments.text("warmup-load"),
          .limit = std::chrono::seconds(arguments.number("limit", 600, 1, 1'000'000))};
}

void check_exports(const Arguments& arguments) {
  const auto json = arguments.text("json");
  const auto markdown = arguments.text("markdown");
  if (json) check_writable(*json);
  if (markdown) check_writable(*markdown);
  if (json && markdown && are_one_file(*json, *markdown))
    throw Failure("--json and --markdown name the same file");
}

void check_hyperfine() {
  try {
    find_executable("hyperfine");
  } catch (const Failure&) {
    throw Failure("compare needs hyperfine, which is not in PATH (apt-get install hyperfine)");
  }
}

// The variants take turns, so that a machine that speeds up or slows down favours none of them.
Results measure(const Plan& plan, int64_t warmups, int64_t runs) {
  Results results;
  results.units.resize(plan.metrics.size());
  Progress progress(warmups + runs * results.all().size());
  for (Series unused{kFibers}; warmups > 0; --warmups) {
    progress.step("warming up");
    run_trial(plan, unused, results.units, progress);
  }
  for (; runs > 0; --runs) {
    for (Series* series : {&results.kernel, &results.one_core, &results.fibers}) {
      progress.step(std::string(series->variant.label));
      const std::string inactive = run_trial(plan, *series, results.units, progress);
      if (!inactive.empty()) results.inactive = inactive;
    }
  }
  return results;
}

}  // namespace

int compare_command(const Arguments& arguments) {
  const int64_t runs = arguments.number("runs", 5, 2, 100'000);
  const int64_t warmups = arguments.number("warmup", 1, 0, 100'000);
  const Plan plan = plan_from(arguments);
  check_exports(arguments);
  check_hyperfine();
  stop_inheriting_library();

  const Results results = measure(plan, warmups, runs);
  std::cout << as_text(plan, results) << std::flush;
  for (const auto& each : kExports) {
    if (const auto path = arguments.text(each.option))
      write_file(*path, each.format(plan, results));
  }
  return 0;
}

}  // namespace weft::command
