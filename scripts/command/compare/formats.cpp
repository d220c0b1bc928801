#include "scripts/command/compare/formats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "scripts/command/compare/verdict.h"

namespace weft::command {

namespace {

using Json = nlohmann::ordered_json;
using Table = std::vector<Words>;  // the first row is the heading

std::string duration(double seconds) {
  return seconds < 1 ? fmt::format("{:.1f} ms", seconds * 1000) : fmt::format("{:.3f} s", seconds);
}

std::string figure(double value, const std::string& unit) {
  const std::string number =
      value < 1000 ? fmt::format("{:.4g}", value) : fmt::format("{:.0f}", value);
  return unit.empty() ? number : number + ' ' + unit;
}

std::string spread(const Samples& samples) {
  const double deviation = standard_deviation(samples);
  return fmt::format("{:.1f}%", deviation == 0 ? 0 : 100 * deviation / mean(samples));
}

Table table_of(const Plan& plan, const Results& results) {
  Table table{plan.load ? Words{"", "load time", "server CPU"} : Words{"", "time", "CPU"}};
  if (plan.metric) table[0].emplace_back("metric");
  table[0].insert(table[0].end(), {"spread", "ratio"});
  for (const Series* series : results.all()) {
    Words row{std::string(series->variant.label), duration(mean(series->seconds)),
              duration(mean(series->cpu_seconds))};
    if (plan.metric) row.push_back(figure(mean(series->metric), results.unit.name()));
    row.push_back(spread(series->scores()));
    row.push_back(fmt::format("{:.2f}x", gain(plan, *series, results.kernel)));
    table.push_back(row);
  }
  return table;
}

Json json_of(const Samples& samples) {
  return {{"mean", mean(samples)}, {"stddev", standard_deviation(samples)}, {"runs", samples}};
}

}  // namespace

std::string as_text(const Plan& plan, const Results& results) {
  std::string text;
  for (const Words& row : table_of(plan, results)) {
    text += fmt::format("{:<24}{:>11}\n", row[0], fmt::join(row.begin() + 1, row.end(), " "));
  }
  return text + "\nVerdict: " + judge(plan, results).text + '\n';
}

std::string as_markdown(const Plan& plan, const Results& results) {
  // An indented block has no closing mark that a command could hold.
  std::string text = "Command:\n\n    " + shell_line(plan.preload.command) + "\n\n";
  if (plan.load) text += "Load:\n\n    " + printable(*plan.load) + "\n\n";
  if (plan.metric) text += "Metric:\n\n    " + printable(plan.metric->pattern()) + "\n\n";
  Table table = table_of(plan, results);
  Words alignment(table[0].size(), "---:");
  alignment[0] = "---";
  table.insert(table.begin() + 1, alignment);
  for (const Words& row : table) text += fmt::format("| {} |\n", fmt::join(row, " | "));
  return text + "\nVerdict: " + escaped(judge(plan, results).text, "\\`*_[]<>&|~$") + '\n';
}

std::string as_json(const Plan& plan, const Results& results) {
  const Verdict verdict = judge(plan, results);
  Json json{{"command", plan.preload.command}};
  if (plan.load) json["load"] = *plan.load;
  if (plan.metric) json["metric"] = plan.metric->pattern();
  if (plan.metric) json["unit"] = results.unit.name();
  json["lower_is_better"] = plan.lower_is_better;
  json["verdict"] = verdict.key;
  json["likely_loss"] = verdict.is_likely_loss;
  json["summary"] = verdict.text;
  for (const Series* series : results.all()) {
    Json& entry = json["results"][std::string(series->variant.key)];
    entry["ratio"] = gain(plan, *series, results.kernel);
    entry["seconds"] = json_of(series->seconds);
    entry["cpu_seconds"] = json_of(series->cpu_seconds);
    if (plan.metric) entry["metric"] = json_of(series->metric);
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace weft::command
