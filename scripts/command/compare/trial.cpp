#include "scripts/command/compare/trial.h"

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "scripts/command/compare/listening.h"
#include "scripts/command/compare/on_fibers.h"
#include "scripts/command/failure.h"
#include "scripts/command/family.h"
#include "scripts/command/output.h"
#include "scripts/command/reports.h"

namespace weft::command {

namespace {

using namespace std::chrono_literals;

constexpr auto kLookInterval = 20ms;
constexpr std::chrono::seconds kListenLimit = 30s;
constexpr auto kStopLimit = 30s;

struct Timing {
  double seconds;
  double cpu_seconds;
  double peak_bytes = 0;
};

// The exit code and the times of hyperfine's one run. Its second release has another layout.
std::pair<int, Timing> parse_export(const std::string& json) {
  const auto result = nlohmann::json::parse(json).at("results").at(0);
  if (!result.contains("measurements")) {
    return {
        result.at("exit_codes").at(0),
        {result.at("mean"), result.at("user").get<double>() + result.at("system").get<double>()}};
  }
  const auto& run = result.at("measurements").at(0);
  return {run.at("exit_code"),
          {run.at("time_wall_clock").at("value"), run.at("time_cpu").at("value")}};
}

Words in_shell(const std::string& command) { return {"/bin/sh", "-c", command}; }

class Trial {
 public:
  Trial(const Plan& plan, const Variant& variant, const Progress& progress)
      : plan_(plan), variant_(variant), progress_(progress) {}

  [[nodiscard]] Timing measure() {
    run_unmeasured(plan_.prepare, "--prepare");
    family_.disown_members();
    Launch launch{plan_.preload.command, {}, {}, variant_.on_one_core};
    if (variant_.on_fibers) launch.environment = reports_.added_to(plan_.preload.environment);
    if (plan_.load) return time_under_load(launch);
    const Timing timing = time(launch, "the command");
    look_for_fibers();
    return timing;
  }

  [[nodiscard]] double figure(const Metric& metric, MetricUnit& unit) const {
    const Quantity found = find(metric);
    if (const std::optional<double> number = unit.convert(found)) return *number;
    const auto in = [](const std::string& name) {
      return name.empty() ? "with no unit" : "in " + quote(name);
    };
    fail("output",
         fmt::format("{} found a figure {}, which cannot be compared with an earlier one {}",
                     metric.describe(), in(found.unit), in(unit.name())));
  }

  [[nodiscard]] double operations(const Metric& metric) const {
    const Quantity found = find(metric);
    const double count = found.in("").value_or(0);
    if (count > 0) return count;
    fail("output", fmt::format("{} found {}{}, which is no count of operations", metric.describe(),
                               found.number, found.unit));
  }

  [[nodiscard]] std::string inactive() const {
    if (!variant_.on_fibers || has_seen_fibers_) return "";
    return why_not_active(reports_.read(), plan_.preload.obstacle);
  }

 private:
  // Among the processes that still run, since they may be killed before they can report.
  void look_for_fibers() {
    if (inactive().empty()) return;
    has_seen_fibers_ = std::ranges::any_of(family_.members(), is_on_fibers, &Process::pid);
  }

  [[nodiscard]] Quantity find(const Metric& metric) const {
    const std::optional<Quantity> found = metric.find_in(file("output"));
    if (found && found->number >= 0) return *found;
    fail("output",
         metric.describe() + " found " +
             (found ? "a negative number, which gives no ratio" : "no number in the output"));
  }

  [[nodiscard]] Ending await_end(const Child& child, const char* log, std::string_view who) const {
    if (const std::optional<Ending> ending = child.wait_for(plan_.limit)) return *ending;
    fail(log, fmt::format("{} had not ended after {} s; see --limit", who, plan_.limit.count()));
  }

  // `flag` also names its log.
  void run_unmeasured(const std::optional<std::string>& command, const char* flag) const {
    if (!command) return;
    const Ending ending = await_end(Child({in_shell(*command), {}, file(flag)}), flag, flag);
    if (!ending.ok()) fail(flag, fmt::format("{} {}", flag, ending.describe()));
  }

  [[nodiscard]] std::string file(const char* name) const { return files_ / name; }

  [[noreturn]] void fail(const char* log, const std::string& what) const {
    progress_.clear();
    show_last_lines(file(log));
    throw Failure(fmt::format("on {}, {}", variant_.label, what), kCommandFailed);
  }

  // hyperfine starts a script, which keeps the preload out of hyperfine itself, catches both
  // outputs and takes any bytes as arguments. Every variant pays for the same shell.
  [[nodiscard]] Timing time(const Launch& launch, const std::string& who) const {
    std::string script;
    for (const auto& [name, value] : launch.environment) {
      script += fmt::format("export {}={}\n", name, shell_word(value));
    }
    script += "exec";
    for (const std::string& word : launch.command) script += ' ' + shell_word(word);
    write_file(file("script"), script + " >" + shell_word(file("output")) + " 2>&1\n");

    const Child hyperfine(
        {{"hyperfine", "--shell=none", "--runs=1", "--ignore-failure", "--export-json",
          file("timing"), "/bin/sh " + shell_word(file("script"))},
         {},
         file("hyperfine"),
         launch.on_one_core});
    const Ending ending = await_end(hyperfine, "output", who);
    if (!ending.ok()) fail("hyperfine", "hyperfine " + ending.describe());
    const auto [code, timing] = parse_export(read_file(file("timing")));
    if (code != 0) fail("output", who + ' ' + Ending{.code = code}.describe());
    return {timing.seconds, timing.cpu_seconds, ending.peak_bytes};
  }

  // Between loads, the family is the server and nothing else, even if it has become a daemon.
  [[nodiscard]] Timing time_under_load(Launch launch) {
    launch.output = file("server");
    const Child server(launch);
    await_ready(server);
    run_unmeasured(plan_.warmup_load, "--warmup-load");
    const double cpu_before = server_cpu_seconds();
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the caller has checked
    const Timing load = time({in_shell(*plan_.load)}, "the load");
    check_running(server, "under the load");
    const double cpu_after = server_cpu_seconds();
    const double peak_bytes = family_.peak_bytes();
    look_for_fibers();
    family_.signal_all(SIGTERM);
    for (const auto end = Clock::now() + kStopLimit; !family_.members().empty();) {
      if (Clock::now() > end) fail("server", "the server did not stop on SIGTERM");
      pause_for(kLookInterval);
    }
    return {load.seconds, std::max(cpu_after - cpu_before, 0.0), peak_bytes};
  }

  void await_ready(const Child& server) const {
    const auto limit = plan_.ready ? plan_.limit : std::min(plan_.limit, kListenLimit);
    for (const auto end = Clock::now() + limit; !is_ready(end); pause_for(kLookInterval)) {
      check_running(server, "before it was ready");
      if (Clock::now() < end) continue;
      fail("server",
           fmt::format(
               fmt::runtime(plan_.ready ? "--ready had not succeeded after {} s"
                                        : "the server did not listen within {} s; see --ready"),
               limit.count()));
    }
  }

  [[nodiscard]] bool is_ready(Clock::time_point deadline) const {
    if (!plan_.ready) return std::ranges::any_of(family_.members(), is_listening, &Process::pid);
    const std::optional<Ending> probe =
        Child({in_shell(*plan_.ready), {}, "/dev/null"}).wait_until(deadline);
    return probe && probe->ok();
  }

  void check_running(const Child& server, std::string_view when) const {
    const std::optional<Ending> ending = server.wait_for(0s);
    if (!ending || (ending->ok() && !family_.members().empty())) return;
    fail("server", fmt::format("the server {} {}", ending->describe(), when));
  }

  [[nodiscard]] double server_cpu_seconds() const {
    double total = 0;
    for (const Process& process : family_.members()) total += process.cpu_seconds;
    return total;
  }

  const Plan& plan_;
  const Variant& variant_;
  const Progress& progress_;
  bool has_seen_fibers_ = false;
  ScratchFolder files_;
  ReportFolder reports_;
  // Last, so that the processes go before their folders.
  Family everything_;
  Family family_;  // without what --prepare has left running
};

}  // namespace

std::string run_trial(const Plan& plan, Series& series, std::span<MetricUnit> units,
                      const Progress& progress) {
  Trial trial(plan, series.variant, progress);
  const Timing timing = trial.measure();
  series.seconds.push_back(timing.seconds);
  series.cpu_seconds.push_back(timing.cpu_seconds);
  series.memory_bytes.push_back(timing.peak_bytes);
  if (plan.fixed_operations) series.operations.push_back(*plan.fixed_operations);
  if (plan.printed_operations)
    series.operations.push_back(trial.operations(*plan.printed_operations));
  series.metrics.resize(plan.metrics.size());
  for (size_t index = 0; index < plan.metrics.size(); ++index) {
    series.metrics[index].push_back(trial.figure(plan.metrics[index], units[index]));
  }
  return trial.inactive();
}

}  // namespace weft::command
