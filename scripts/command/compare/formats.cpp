#include "scripts/command/compare/formats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>

#include "scripts/command/compare/verdict.h"

namespace weft::command {

namespace {

using Table = std::vector<Words>;  // the first row is the heading

std::string duration(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.1f} ms", seconds * 1000) : fmt::format("{:.3f} s", seconds);
}

std::string figure(double value, const std::string& unit) {
  const std::string number =
      value < 1000 ? fmt::format("{:.4g}", value) : fmt::format("{:.0f}", value);
  return unit.empty() ? number : number + ' ' + unit;
}

std::string memory(double bytes) {
  if (bytes < 0x1p10) return figure(bytes, "B");
  return bytes < 0x1p20 ? figure(bytes / 0x1p10, "KiB") : figure(bytes / 0x1p20, "MiB");
}

std::string spread(const Samples& samples) {
  const double deviation = standard_deviation(samples);
  return fmt::format("{:.1f}%", deviation == 0 ? 0 : 100 * deviation / mean(samples));
}

// Such as "metric", or "metric 2" if there are several.
std::string metric_name(const Plan& plan, size_t index) {
  return plan.metrics.size() == 1 ? "metric" : fmt::format("metric {}", index + 1);
}

std::string metric_title(const Plan& plan, size_t index) {
  if (plan.metrics.size() == 1) return "Metric:";
  return fmt::format("Metric {}, where {} is better:", index + 1,
                     plan.metrics[index].lower_is_better ? "less" : "more");
}

class TableBuilder {
 public:
  explicit TableBuilder(const Results& results) : results_(results) {
    add("", [](const Series& series) { return std::string(series.variant.label); });
  }

  void add(const std::string& heading, const std::function<std::string(const Series&)>& cell) {
    table_[0].push_back(heading);
    for (size_t row = 1; const Series* series : results_.all())
      table_[row++].push_back(cell(*series));
  }

  void add_scores(const Criterion& by) {
    if (!by.is_time()) {
      add(metric_name(by.plan, by.index), [&](const Series& series) {
        return figure(mean(by.scores(series)), results_.units[by.index].name());
      });
    }
    add("spread", [&](const Series& series) { return spread(by.scores(series)); });
    add("ratio", [&](const Series& series) {
      return fmt::format("{:.2f}x", gain(by, series, results_.kernel));
    });
  }

  [[nodiscard]] const Table& table() const { return table_; }

 private:
  const Results& results_;
  Table table_ = Table(1 + results_.all().size());
};

Table main_table(const Plan& plan, const Results& results) {
  TableBuilder builder(results);
  builder.add(plan.load ? "load time" : "time",
              [](const Series& series) { return duration(mean(series.seconds)); });
  builder.add(plan.load ? "server CPU" : "CPU",
              [](const Series& series) { return duration(mean(series.cpu_seconds)); });
  builder.add_scores({plan});
  return builder.table();
}

Table cost_table(const Results& results) {
  TableBuilder builder(results);
  builder.add("peak memory",
              [](const Series& series) { return memory(mean(series.memory_bytes)); });
  if (results.kernel.operations.empty()) return builder.table();
  builder.add("memory/op", [](const Series& series) {
    return memory(mean(per_operation(series.memory_bytes, series)));
  });
  builder.add("CPU/op", [](const Series& series) {
    return duration(mean(per_operation(series.cpu_seconds, series)));
  });
  return builder.table();
}

std::vector<Table> tables_of(const Plan& plan, const Results& results) {
  std::vector<Table> tables{main_table(plan, results)};
  for (size_t index = 1; index < plan.metrics.size(); ++index) {
    TableBuilder builder(results);
    builder.add_scores({plan, index});
    tables.push_back(builder.table());
  }
  tables.push_back(cost_table(results));
  return tables;
}

Words verdicts_of(const Plan& plan, const Results& results) {
  Words lines{"Verdict: " + judge({plan}, results).text};
  for (size_t index = 1; index < plan.metrics.size() && results.inactive.empty(); ++index) {
    lines.push_back(
        fmt::format("By {}: {}", metric_name(plan, index), judge({plan, index}, results).text));
  }
  return lines;
}

}  // namespace

std::string as_text(const Plan& plan, const Results& results) {
  std::string text;
  for (size_t index = 0; plan.metrics.size() > 1 && index < plan.metrics.size(); ++index) {
    text += metric_title(plan, index) + ' ' + printable(plan.metrics[index].pattern()) + '\n';
  }
  for (const Table& table : tables_of(plan, results)) {
    if (!text.empty()) text += '\n';
    for (const Words& row : table) {
      text += fmt::format("{:<24}{:>11}\n", row[0], fmt::join(row.begin() + 1, row.end(), " "));
    }
  }
  return text + fmt::format("\n{}\n", fmt::join(verdicts_of(plan, results), "\n"));
}

std::string as_markdown(const Plan& plan, const Results& results) {
  // An indented block has no closing mark that a command could hold.
  std::string text = "Command:\n\n    " + shell_line(plan.preload.command) + '\n';
  const auto add_block = [&](const std::string& title, const std::optional<std::string>& content) {
    if (content) text += fmt::format("\n{}\n\n    {}\n", title, printable(*content));
  };
  add_block("Before each run:", plan.prepare);
  add_block("Warm-up load:", plan.warmup_load);
  add_block("Load:", plan.load);
  for (size_t index = 0; index < plan.metrics.size(); ++index) {
    add_block(metric_title(plan, index), plan.metrics[index].pattern());
  }
  for (Table& table : tables_of(plan, results)) {
    Words alignment(table[0].size(), "---:");
    alignment[0] = "---";
    table.insert(table.begin() + 1, alignment);
    text += '\n';
    for (const Words& row : table) text += fmt::format("| {} |\n", fmt::join(row, " | "));
  }
  for (const std::string& line : verdicts_of(plan, results)) {
    text += '\n' + escaped(line, "\\`*_[]<>&|~$") + '\n';
  }
  return text;
}

}  // namespace weft::command
