// `weft run`: runs a command on fibers.
#include <algorithm>
#include <csignal>
#include <iostream>

#include "scripts/command/failure.h"
#include "scripts/command/preload.h"
#include "scripts/command/reports.h"
#include "scripts/command/setting_rows.h"
#include "scripts/command/subcommands.h"

namespace weft::command {

const Usage kRunUsage{
    .name = "run",
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "Run a command with its threads as fibers.",
    .description =
        "Replaces itself with COMMAND, with the library added to LD_PRELOAD, so the process id, "
        "signals and exit status are the command's own. Says so if the program is static, setuid, "
        "not built for glibc or written in Go, as those keep their kernel threads.",
    .options = {{"stats", "",
                 "Print a summary of the scheduler's counters when the command ends. For this, "
                 "weft stays as its parent and passes signals and the exit status on."}},
    .settings = setting_options(),
    .example = "weft run --stats -- sysbench threads --threads=64 --time=2 run",
};

namespace {

Ending wait_passing_signals(const Child& child) {
  for (;;) {
    try {
      if (const auto ending = child.wait_until(Clock::time_point::max())) return *ending;
    } catch (const Interrupted& interrupted) {
      if (!interrupted.to_group) kill(child.pid(), interrupted.signal);
    }
  }
}

// We took WEFT_STATS for the summary, so the user's own file is ours to write. Where the processes
// share one file, the last one wins: the command's own, unless it only wraps one that had threads.
void pass_on(Reports reports, pid_t command, const std::string& path) {
  std::ranges::sort(reports, {}, [&](const Report& report) {
    return std::pair(report.used_fibers || report.state != "dormant", report.pid == command);
  });
  for (const Report& report : reports) {
    write_file(replaced(path, "%p", std::to_string(report.pid)), report.json);
  }
}

Ending run_and_summarise(const Preload& preload) {
  const ReportFolder folder;
  const Child child({preload.command, folder.added_to(preload.environment)});
  const Ending ending = wait_passing_signals(child);
  const Reports reports = folder.read();
  const std::string inactive = why_not_active(reports, preload.obstacle);
  std::cerr << (inactive.empty() ? summarise(reports) : "weft was not active: " + inactive + '\n');
  if (preload.settings.stats[0] != '\0')
    pass_on(reports, child.pid(), preload.settings.stats.data());
  return ending;
}

}  // namespace

int run_command(const Arguments& arguments) {
  const Preload preload(arguments);
  if (preload.settings.verbose) {
    Words line{"env"};
    for (const auto& [name, value] : preload.environment)
      line.push_back(fmt::format("{}={}", name, value));
    line.insert(line.end(), preload.command.begin(), preload.command.end());
    note(shell_line(line));
  }
  if (!arguments.has("stats")) exec(preload.command, preload.environment);
  const Ending ending = run_and_summarise(preload);
  if (ending.signal != 0) die_by(ending.signal);
  return ending.code;
}

}  // namespace weft::command
