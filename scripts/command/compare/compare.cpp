// `weft compare`: measures whether fibers help a command.
#include <iostream>
#include <set>

#include "scripts/command/compare/formats.h"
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
        "on fibers, taking turns. Shows the mean time and CPU time, the spread (the standard "
        "deviation) and the ratio to kernel threads, where more than 1 is better. Ends with a "
        "verdict: faster, no gain, slower, or weft was not active.",
    .options =
        {{"runs", "N", "How many measured runs of each kind. Default: 5."},
         {"warmup", "N", "How many runs on fibers come first, unmeasured. Default: 1."},
         {"limit", "SECONDS", "Give up on a run that lasts longer. Default: 600."},
         {"metric", "REGEX",
          "Compare a figure in the output instead of the time: the number in the first group of "
          "the last line that matches, with its unit, such as ms, MB or k. More is better."},
         {"lower-is-better", "", "The metric is a cost, such as a latency."},
         {"load", "SHELL",
          "COMMAND is a server. For each run, start it, time this shell command as its client, "
          "which is never preloaded or pinned, and stop it with SIGTERM."},
         {"ready", "SHELL",
          "The server is up once this shell command succeeds. Default: once it listens on a "
          "socket."},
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

Plan plan_from(const Arguments& arguments) {
  for (const auto& [option, needed] : {std::pair{"lower-is-better", "metric"}, {"ready", "load"}}) {
    if (arguments.has(option) && !arguments.has(needed)) {
      throw Failure(fmt::format("--{} needs --{}", option, needed));
    }
  }
  std::optional<Metric> metric;
  if (const auto pattern = arguments.text("metric")) metric.emplace(*pattern);
  return {.preload = Preload(arguments),
          .metric = metric,
          .lower_is_better = !metric || arguments.has("lower-is-better"),
          .load = arguments.text("load"),
          .ready = arguments.text("ready"),
          .limit = std::chrono::seconds(arguments.number("limit", 600, 1, 1'000'000))};
}

// A pipe or a terminal can take one export after another; a file would keep only the last.
void check_exports(const Arguments& arguments) {
  std::set<fs::path> files;
  for (const auto& each : kExports) {
    const auto path = arguments.text(each.option);
    if (!path) continue;
    check_writable(*path);
    if (!fs::is_other(*path) && !files.insert(fs::weakly_canonical(fs::absolute(*path))).second) {
      throw Failure("--json and --markdown name the same file");
    }
  }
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
  Progress progress(warmups + runs * results.all().size());
  for (Series unused{kFibers}; warmups > 0; --warmups) {
    progress.step("warming up");
    run_trial(plan, unused, results.unit, progress);
  }
  for (; runs > 0; --runs) {
    for (Series* series : {&results.kernel, &results.one_core, &results.fibers}) {
      progress.step(std::string(series->variant.label));
      const std::string inactive = run_trial(plan, *series, results.unit, progress);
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
