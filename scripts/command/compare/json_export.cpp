#include "scripts/command/compare/json_export.h"

#include <nlohmann/json.hpp>

#include "scripts/command/compare/verdict.h"

namespace weft::command {

namespace {

using Json = nlohmann::ordered_json;

Json json_of(const Samples& samples) {
  return {{"mean", mean(samples)}, {"stddev", standard_deviation(samples)}, {"runs", samples}};
}

// The keys that the whole export has for the first criterion, and an entry of "metrics" for its
// own.
Json judged(const Criterion& by, const Results& results) {
  Json json;
  if (!by.is_time()) {
    json["metric"] = by.plan.metrics[by.index].pattern();
    json["unit"] = results.units[by.index].name();
  }
  const Verdict verdict = judge(by, results);
  json["lower_is_better"] = by.lower_is_better();
  json["verdict"] = verdict.key;
  json["likely_loss"] = verdict.is_likely_loss;
  json["summary"] = verdict.text;
  for (const Series* series : results.all()) {
    Json& entry = json["results"][series->variant.key];
    entry["ratio"] = gain(by, *series, results.kernel);
    if (!by.is_time()) entry["metric"] = json_of(by.scores(*series));
  }
  return json;
}

void add_costs(const Series& series, Json& entry) {
  entry["seconds"] = json_of(series.seconds);
  entry["cpu_seconds"] = json_of(series.cpu_seconds);
  entry["memory_bytes"] = json_of(series.memory_bytes);
  if (series.operations.empty()) return;
  entry["operations"] = json_of(series.operations);
  entry["cpu_seconds_per_operation"] = json_of(per_operation(series.cpu_seconds, series));
  entry["memory_bytes_per_operation"] = json_of(per_operation(series.memory_bytes, series));
}

}  // namespace

std::string as_json(const Plan& plan, const Results& results) {
  Json json{{"command", plan.preload.command}};
  if (plan.prepare) json["prepare"] = *plan.prepare;
  if (plan.warmup_load) json["warmup_load"] = *plan.warmup_load;
  if (plan.load) json["load"] = *plan.load;
  json.update(judged({plan}, results));
  for (const Series* series : results.all())
    add_costs(*series, json["results"][series->variant.key]);
  for (size_t index = 0; index < plan.metrics.size(); ++index) {
    json["metrics"].push_back(judged({plan, index}, results));
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace weft::command
