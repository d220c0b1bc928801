#include "tests/harness/stats.h"

#include <jansson.h>

#include <stdexcept>

#include "tests/harness/files.h"

namespace weft::test {

namespace {

std::string string_of(const json_t* value) {
  return json_is_string(value) ? json_string_value(value) : "";
}

Counts counts_of(json_t* object) {
  Counts counts;
  const char* name = nullptr;
  json_t* value = nullptr;
  json_object_foreach(object, name, value) {
    if (json_is_integer(value)) counts[name] = json_integer_value(value);
  }
  return counts;
}

}  // namespace

Stats Stats::read(const std::string& path) {
  const std::string text = read_file(path);
  json_t* object = json_loadb(text.data(), text.size(), JSON_REJECT_DUPLICATES, nullptr);
  Stats stats{.state = string_of(json_object_get(object, "state")),
              .reason = string_of(json_object_get(object, "reason")),
              .dormant_because = string_of(json_object_get(object, "dormant_because")),
              .counters = counts_of(object),
              .handoff_calls = counts_of(json_object_get(object, "handoff_calls")),
              .bound_because = counts_of(json_object_get(object, "bound_because")),
              .placed_because = counts_of(json_object_get(object, "placed_because")),
              .fast_path_off_because = counts_of(json_object_get(object, "fast_path_off_because")),
              .text = text};
  json_decref(object);
  return stats;
}

long Stats::operator[](const std::string& name) const {
  if (!counters.contains(name)) throw std::out_of_range("no " + name + " in the stats: " + text);
  return counters.at(name);
}

}  // namespace weft::test
