#include "scripts/command/status/formats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "scripts/command/process/pace.h"

namespace weft::command {

namespace {

// Such as "read 120, sleep 3": the largest counts first.
std::string ranked(const Breakdown& counts) {
  std::vector<std::pair<std::string, uint64_t>> rows(counts.begin(), counts.end());
  std::ranges::stable_sort(rows, std::greater{}, &decltype(rows)::value_type::second);
  Words parts;
  for (const auto& [name, count] : rows) {
    if (count != 0)
      parts.push_back(fmt::format("{} {}", printable(name), fmt::group_digits(count)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string duration(Nanos time) {
  if (time < kMillisecond) return fmt::format("{} us", time / kMicrosecond);
  return fmt::format("{:.1f} ms", static_cast<double>(time) / kMillisecond);
}

std::string json_object(const Breakdown& counts) {
  Words members;
  for (const auto& [name, count] : counts)
    members.push_back(fmt::format("{}: {}", quote(name), count));
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

// Prometheus's text format. Every sample names its process, so that several may share a collector.
class Metrics {
 public:
  explicit Metrics(const Status& status)
      : process_(label("program", status.program) + ',' +
                 label("pid", std::to_string(status.pid))) {}

  template <class Number>
  void add(std::string_view name, std::string_view help, Number value) {
    begin(name, help);
    text += fmt::format("weft_{}{{{}}} {}\n", name, process_, value);
  }

  void add(std::string_view name, std::string_view help, std::string_view by,
           const Breakdown& counts) {
    if (!counts.empty()) begin(name, help);
    for (const auto& [value, count] : counts)
      text += fmt::format("weft_{}{{{},{}}} {}\n", name, process_, label(by, value), count);
  }

  std::string text;

 private:
  static std::string label(std::string_view name, std::string_view value) {
    return fmt::format("{}=\"{}\"", name, escaped(printable(value), "\\\""));
  }

  void begin(std::string_view name, std::string_view help) {
    text += fmt::format("# HELP weft_{0} {1}\n# TYPE weft_{0} {2}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge");
  }

  std::string process_;
};

void add_counters(Metrics& metrics, const Counters& counters) {
  const stats::Totals& sum = counters.totals;
  metrics.add("procs", "Ps that weft started with.", sum.procs);
  metrics.add("fibers_started_total", "Threads started as fibers.", sum.fibers_started);
  metrics.add("kernel_threads_peak", "The most kernel threads at once.", sum.kernel_threads_peak);
  metrics.add("switches_total", "Switches to a fiber on a P.", sum.switches);
  metrics.add("steals_total", "Times that a P took fibers from another.", sum.steals);
  metrics.add("preemptions_total", "Turns that weft ended.", sum.preemptions);
  metrics.add("handoffs_total", "Ps handed off by blocked kernel threads.", sum.handoffs);
  metrics.add("netpoll_waits_total", "Waits in the netpoller.", sum.netpoll_waits);
  metrics.add("traps_total", "System calls that came in by a signal.", sum.traps);
  metrics.add("bound_fibers_total", "Fibers bound to a kernel thread.", sum.bound_fibers);
  metrics.add("placements_total", "Times that a fiber was placed.", sum.placements);
  metrics.add("placed_peak", "The most placed fibers at once.", sum.placed_peak);
  metrics.add("times_dormant_total", "Times that weft went dormant again.", counters.times_dormant);
  metrics.add("handoff_calls_total", "Hand-offs, by system call.", "call",
              counters.breakdowns.at("handoff_calls"));
  metrics.add("bound_because_total", "Bindings, by cause.", "cause",
              counters.breakdowns.at("bound_because"));
  metrics.add("placed_because_total", "Placements, by cause.", "cause",
              counters.breakdowns.at("placed_because"));
  metrics.add("fast_path_off_because_total", "Times that a fast path was turned off, by cause.",
              "cause", counters.breakdowns.at("fast_path_off_because"));
}

void add_activity(Metrics& metrics, const Activity& now) {
  metrics.add("procs_in_service", "Ps in service.", now.procs_in_service);
  metrics.add("kernel_threads", "Kernel threads.", now.kernel_threads);
  metrics.add("fibers", "Live fibers.", now.fibers);
  metrics.add("fibers_by_state", "Fibers, by state.", "state", now.by_state);
  metrics.add("fibers_by_place", "Fibers, by where they run.", "place", now.by_place);
  metrics.add("fibers_by_wait_reason", "Waiting fibers, by reason.", "reason", now.by_wait_reason);
  metrics.add("fibers_by_call", "Fibers in a system call, by its name.", "call", now.by_call);
  metrics.add("queue_delay_p50_seconds", "The median wait for a P.",
              in_seconds(now.queue_delay.p50));
  metrics.add("queue_delay_p99_seconds", "The 99th percentile of the wait for a P.",
              in_seconds(now.queue_delay.p99));
}

}  // namespace

std::string as_text(const Status& status) {
  std::string text = fmt::format("Process {} {}: {}\n", status.pid, quote(status.program),
                                 status.standing.describe());
  const auto row = [&](std::string_view key, const auto& value) {
    const std::string shown = fmt::format("{}", value);
    if (!shown.empty())
      text += fmt::format("  {:<22}{}\n", replaced(std::string(key), "_", " "), shown);
  };
  if (const auto& now = status.activity) {
    text += now->effect.sentence + "\n\nNow:\n";
    row("Ps in service", now->procs_in_service);
    row("kernel threads", fmt::group_digits(now->kernel_threads));
    row("fibers", fmt::group_digits(now->fibers));
    row("  by state", ranked(now->by_state));
    row("  by place", ranked(now->by_place));
    row("  by wait reason", ranked(now->by_wait_reason));
    row("  by system call", ranked(now->by_call));
    row("run-queue delay", fmt::format("p50 {}, p99 {}", duration(now->queue_delay.p50),
                                       duration(now->queue_delay.p99)));
  }
  if (status.counters.totals.fibers_started == 0) return text;
  text += "\nSince the start:\n";
  status.counters.totals.for_each(
      [&](const char* key, uint64_t count) { row(key, fmt::group_digits(count)); });
  for (const auto& [key, counts] : status.counters.breakdowns) row(key, ranked(counts));
  for (const auto& [key, value] : status.counters.withdrawals) row(key, value);
  return text;
}

std::string as_json(const Status& status) {
  Words members;
  const auto add = [&](std::string_view key, const auto& value) {
    members.push_back(fmt::format("\"{}\": {}", key, value));
  };
  add("state", quote(name_of(status.standing.state)));
  if (!status.standing.reason.empty()) add("reason", quote(status.standing.reason));
  for (const auto& [key, value] : status.counters.withdrawals) add(key, value);
  add("pid", status.pid);
  add("program", quote(status.program));
  status.counters.totals.for_each(add);
  for (const auto& [key, counts] : status.counters.breakdowns) add(key, json_object(counts));
  if (const auto& now = status.activity) {
    add("procs_in_service", now->procs_in_service);
    add("kernel_threads", now->kernel_threads);
    add("fibers", now->fibers);
    add("fibers_by_state", json_object(now->by_state));
    add("fibers_by_place", json_object(now->by_place));
    add("fibers_by_wait_reason", json_object(now->by_wait_reason));
    add("fibers_by_call", json_object(now->by_call));
    add("queue_delay_p50_seconds", in_seconds(now->queue_delay.p50));
    add("queue_delay_p99_seconds", in_seconds(now->queue_delay.p99));
    add("effect", quote(now->effect.verdict));
  }
  return fmt::format("{{{}}}\n", fmt::join(members, ", "));
}

std::string as_prometheus(const Status& status) {
  using enum report::State;
  Breakdown states;
  for (const report::State state : {dormant, active, aside, given_back})
    states.emplace(name_of(state), state == status.standing.state ? 1 : 0);
  Metrics metrics(status);
  metrics.add("state", "1 for the state that weft is in.", "state", states);
  add_counters(metrics, status.counters);
  if (status.activity) add_activity(metrics, *status.activity);
  return metrics.text;
}

}  // namespace weft::command
