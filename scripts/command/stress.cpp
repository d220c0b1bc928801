// `weft stress`: repeats a command under random schedules until it fails.
#include <csignal>
#include <fstream>
#include <iostream>
#include <random>

#include "scripts/command/failure.h"
#include "scripts/command/family.h"
#include "scripts/command/output.h"
#include "scripts/command/preload.h"
#include "scripts/command/progress.h"
#include "scripts/command/reports.h"
#include "scripts/command/setting_rows.h"
#include "scripts/command/subcommands.h"

namespace weft::command {

const Usage kStressUsage{
    .name = "stress",
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "Repeat a command under random schedules, to bring out races.",
    .description =
        "Runs COMMAND again and again under WEFT_CHAOS, each time with the next seed; --chaos "
        "chooses the first. At the first run that fails or hangs, it saves the output and a dump "
        "of the fibers, prints the command that tries that seed again, and exits with 1.",
    .options = {{"runs", "N", "How many runs to try. Default: 100."},
                {"limit", "SECONDS", "A run that lasts longer has hung. Default: 60."},
                {"output", "DIR",
                 "Where to make the folder of a failed run. Default: the current folder."}},
    .settings = setting_options("WEFT_STATS"),
    .example = "weft stress --runs 500 --limit 10 -- ./run-tests",
};

namespace {

using namespace std::chrono_literals;

constexpr auto kDumpLimit = 120s;
constexpr auto kLookInterval = 100ms;  // how soon a held process is noticed

// One run, from its start until its processes and files are gone.
class Run {
 public:
  Run(const Preload& preload, int64_t seed)
      : seed_(seed), child_({preload.command, environment_for(preload), output()}) {}

  // How it failed, or nothing if it passed.
  std::optional<std::string> finish(std::chrono::seconds limit) {
    for (auto deadline = Clock::now() + limit; Clock::now() < deadline;) {
      if (const std::optional<Ending> ending = child_.wait_for(kLookInterval)) {
        return ending->ok() ? std::nullopt : std::optional(ending->describe());
      }
      const auto before = Clock::now();
      release_held_processes();
      deadline += Clock::now() - before;  // our dumps are not the command's time
    }
    for (const Process& process : family_.members()) dump(process);
    return fmt::format("hung: it had not ended after {} s", limit.count());
  }

  [[nodiscard]] Reports reports() const { return reports_.read(); }
  [[nodiscard]] fs::path output() const { return files_ / "output.txt"; }

  // Copies what the run left to a new folder in `parent`, and returns that folder.
  [[nodiscard]] fs::path save(const fs::path& parent) const {
    const std::string name = fmt::format("weft-stress-{}", seed_);
    fs::path folder = parent / name;
    for (int copy = 2; fs::exists(folder); ++copy)
      folder = parent / fmt::format("{}.{}", name, copy);
    fs::create_directories(folder);
    for (const fs::path& file : fs::directory_iterator(files_.path())) fs::copy(file, folder);
    for (const Report& report : reports()) {
      if (!report.used_fibers) continue;
      write_file(folder / fmt::format("stats-{}.json", report.pid), report.json);
    }
    return folder.lexically_normal();
  }

 private:
  [[nodiscard]] Environment environment_for(const Preload& preload) const {
    Environment environment = reports_.added_to(preload.environment);
    environment["WEFT_CHAOS"] = std::to_string(seed_);
    environment.try_emplace("WEFT_HOLD", "1");
    return environment;
  }

  // A process that has ended cannot be dumped. So under WEFT_HOLD, one that is about to fail writes
  // its report and then stops itself. The report tells it from one that the program has stopped.
  void release_held_processes() const {
    for (const Process& process : family_.members()) {
      if (process.state != 'T' || !reports_.has_report_of(process.pid)) continue;
      dump(process);
      kill(process.pid, SIGCONT);
    }
  }

  // For a process without fibers, the subcommand's one-line error goes into the file instead.
  void dump(const Process& process) const {
    const fs::path file = files_ / "fibers.txt";
    std::ofstream(file, std::ios::app)
        << fmt::format("== process {}, {}\n", process.pid, quote(process.name));
    const Child dumper({{own_executable(), "dump", std::to_string(process.pid)}, {}, file});
    if (!dumper.wait_for(kDumpLimit)) kill(dumper.pid(), SIGKILL);
  }

  int64_t seed_;
  ScratchFolder files_;
  ReportFolder reports_;
  Family family_;  // after the folders, so that the processes go before them
  Child child_;
};

Words command_to_retry(const Arguments& arguments, int64_t seed) {
  Words words{program_invocation_name, "stress", "--runs=1", fmt::format("--chaos={}", seed)};
  for (const auto& [name, value] : arguments.given()) {
    if (name == "runs" || name == "chaos") continue;
    words.push_back(fmt::format("--{}{}{}", name, value.empty() ? "" : "=", value));
  }
  words.emplace_back("--");
  words.insert(words.end(), arguments.command().begin(), arguments.command().end());
  return words;
}

// The folder itself is made only when a run fails.
void check_can_save_in(const fs::path& folder) {
  fs::path first_to_make = folder / fmt::format("weft-stress-{}", std::random_device()());
  std::error_code ignored;
  while (first_to_make.has_parent_path() && !fs::exists(first_to_make.parent_path(), ignored)) {
    first_to_make = first_to_make.parent_path();
  }
  try {
    check_writable(first_to_make);
  } catch (const Failure&) {
    throw Failure::from_errno("cannot write in " + quote(folder.native()));
  }
}

}  // namespace

int stress_command(const Arguments& arguments) {
  const int64_t runs = arguments.number("runs", 100, 1, 1'000'000'000);
  const std::chrono::seconds limit(arguments.number("limit", 60, 1, 1'000'000));
  const fs::path output = arguments.text("output").value_or(".");
  const Preload preload(arguments);
  check_can_save_in(output);
  stop_inheriting_library();

  const uint64_t first_seed =
      preload.settings.chaos >= 0 ? preload.settings.chaos : std::random_device()();
  std::string inactive = "nothing has run";
  Progress progress(runs);
  for (int64_t index = 0; index < runs; ++index) {
    const int64_t seed = (first_seed + index) & INT64_MAX;
    progress.step(fmt::format("seed {}", seed));
    Run run(preload, seed);
    if (const std::optional<std::string> failure = run.finish(limit)) {
      progress.clear();
      show_last_lines(run.output());
      std::cout << fmt::format("Run {} of {}, with seed {}, {}.\n", index + 1, runs, seed, *failure)
                << "Try that seed again: " << shell_line(command_to_retry(arguments, seed)) << '\n';
      const std::string saved = run.save(output);
      std::cout << "Saved in " << shell_line({saved}) << '\n';
      return kCommandFailed;
    }
    if (!inactive.empty()) inactive = why_not_active(run.reports(), preload.obstacle);
  }
  progress.clear();
  if (!inactive.empty())
    throw Failure("weft was not active, so no schedule was tried: " + inactive);
  std::cout << fmt::format("{} of {} runs passed, from seed {}.\n", runs, runs, first_seed);
  return 0;
}

}  // namespace weft::command
