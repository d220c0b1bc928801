// What the library wrote to its WEFT_STATS file.
#pragma once

#include <map>
#include <string>

namespace weft::test {

using Counts = std::map<std::string, long>;

struct Stats {
  // The state is empty if the file is missing or is not one JSON object.
  static Stats read(const std::string& path);

  // Throws if the library wrote no such counter, so that a misspelt name cannot pass for zero.
  [[nodiscard]] long operator[](const std::string& name) const;

  std::string state;   // "active", "dormant", "aside" or "given_back"
  std::string reason;  // for the last two
  std::string dormant_because;
  Counts counters;
  Counts handoff_calls;
  Counts bound_because;
  Counts placed_because;
  Counts fast_path_off_because;
  std::string text;
};

}  // namespace weft::test
