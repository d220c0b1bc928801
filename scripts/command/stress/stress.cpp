// `weft stress`: repeats a command under random schedules until it fails.
#include <algorithm>
#include <iostream>
#include <list>
#include <random>

#include "scripts/command/failure.h"
#include "scripts/command/family.h"
#include "scripts/command/output.h"
#include "scripts/command/progress.h"
#include "scripts/command/quantity.h"
#include "scripts/command/setting_rows.h"
#include "scripts/command/stress/run.h"
#include "scripts/command/subcommands.h"

namespace weft::command {

const Usage kStressUsage{
    .name = "stress",
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "Repeat a command under random schedules, to bring out races.",
    .description =
        "Runs COMMAND again and again under WEFT_CHAOS, each time with the next seed; --chaos "
        "chooses the first. At the first run that fails or hangs, it saves the output and a dump "
        "of the fibers, prints the command that tries that seed again, and exits with 1. If "
        "interrupted, it says how many runs had passed.",
    .options = {{"runs", "N", "How many runs to try. Default: 100, or as many as --time allows."},
                {"time", "DURATION", "Start no run after this long, such as 90, 10m or 1h30m."},
                {"jobs", "N", "How many runs go at once. Default: 1."},
                {"limit", "SECONDS", "A run that lasts longer has hung. Default: 60."},
                {"output", "DIR",
                 "Where to make the folder of a failed run. Default: the current folder."}},
    .settings = setting_options("WEFT_STATS"),
    .example = "weft stress --runs 500 --limit 10 -- ./run-tests",
};

namespace {

using Seconds = std::chrono::duration<double>;

std::optional<Seconds> time_budget(const Arguments& arguments) {
  const std::optional<std::string> text = arguments.text("time");
  if (!text) return {};
  if (const double seconds = seconds_from(*text).value_or(0); seconds > 0) return Seconds(seconds);
  throw Failure("--time takes a length of time, such as 90, 10m or 1h30m, not " + quote(*text));
}

// Empty if only the time budget ends the runs.
std::optional<int64_t> most_runs(const Arguments& arguments) {
  if (arguments.has("time") && !arguments.has("runs")) return {};
  return arguments.number("runs", 100, 1, 1'000'000'000);
}

Words command_to_retry(const Arguments& arguments, int64_t seed) {
  Words words{program_invocation_name, "stress", "--runs=1", fmt::format("--chaos={}", seed)};
  for (const auto& [name, value] : arguments.given()) {
    if (name == "runs" || name == "time" || name == "jobs" || name == "chaos") continue;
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

// All the runs of one `weft stress`.
class Campaign {
 public:
  explicit Campaign(const Arguments& arguments) : arguments_(arguments) {
    check_can_save_in(output_);
  }

  // False if a run has failed, which it has then reported.
  bool try_seeds() {
    Progress progress(most_runs_);
    std::list<Run> runs;
    const Family family;  // after the runs, so that the processes go before their folders
    for (;;) {
      if (const auto run = std::ranges::find_if(runs, &Run::has_ended); run != runs.end()) {
        progress.clear();
        if (!settle(*run)) return false;
        runs.erase(run);
      } else if (runs.size() < jobs_ && may_start_another()) {
        const int64_t seed = (first_seed_ + started_) & INT64_MAX;
        progress.step(fmt::format("seed {}", seed));
        runs.emplace_back(preload_, ++started_, seed, limit_);
      } else if (runs.empty()) {
        return true;
      } else {
        pause_for_any_child();
      }
    }
  }

  // Empty unless runs have passed without using fibers, which tests nothing.
  [[nodiscard]] std::string complaint() const {
    return inactive_.empty() ? "" : "weft was not active, so no schedule was tried: " + inactive_;
  }

  [[nodiscard]] std::string summary() const {
    return fmt::format("{0} of {0} runs passed, from seed {1}.", passed_, first_seed_);
  }

 private:
  [[nodiscard]] bool may_start_another() const {
    if (started_ == 0) return true;
    return started_ != most_runs_ && (!budget_ || Clock::now() - start_ < *budget_);
  }

  // Counts a run that has passed, or reports one that has failed and returns false.
  bool settle(const Run& run) {
    const std::optional<std::string> failure = run.failure();
    if (!failure) {
      if (passed_++ == 0 || !inactive_.empty()) {
        inactive_ = why_not_active(run.reports(), preload_.obstacle);
      }
      return true;
    }
    show_last_lines(run.output());
    std::cout << fmt::format("Run {}{}, with seed {}, {}.\n", run.number(),
                             most_runs_ ? fmt::format(" of {}", *most_runs_) : "", run.seed(),
                             *failure)
              << "Try that seed again: " << shell_line(command_to_retry(arguments_, run.seed()))
              << '\n';
    const std::string saved = run.save(output_);
    std::cout << "Saved in " << shell_line({saved}) << '\n';
    return false;
  }

  const Arguments& arguments_;
  const std::optional<int64_t> most_runs_ = most_runs(arguments_);
  const std::optional<Seconds> budget_ = time_budget(arguments_);
  const size_t jobs_ = arguments_.number("jobs", 1, 1, 1024);
  const std::chrono::seconds limit_{arguments_.number("limit", 60, 1, 1'000'000)};
  const fs::path output_ = arguments_.text("output").value_or(".");
  const Preload preload_{arguments_};
  const uint64_t first_seed_ =
      preload_.settings.chaos >= 0 ? preload_.settings.chaos : std::random_device()();
  const Clock::time_point start_ = Clock::now();

  int64_t started_ = 0;
  int64_t passed_ = 0;
  std::string inactive_;  // why none of the runs that passed has used fibers
};

}  // namespace

int stress_command(const Arguments& arguments) {
  Campaign campaign(arguments);
  stop_inheriting_library();
  try {
    if (!campaign.try_seeds()) return kCommandFailed;
  } catch (const Interrupted&) {
    std::cout << "Interrupted: " << campaign.summary() << '\n' << std::flush;
    if (!campaign.complaint().empty()) note(campaign.complaint());
    throw;
  }
  if (!campaign.complaint().empty()) throw Failure(campaign.complaint());
  std::cout << campaign.summary() << '\n';
  return 0;
}

}  // namespace weft::command
