// A figure that the program prints, picked out by the user's regular expression.
#pragma once

#include <optional>
#include <string>

#include "scripts/command/files.h"
#include "scripts/command/quantity.h"

namespace weft::command {

class Metric {
 public:
  // Fails if `pattern` is no ECMAScript regular expression. `flag` is the option that gave it.
  Metric(std::string flag, std::string pattern);

  // The number in the last line that matches: within the first group, or else within the match.
  [[nodiscard]] std::optional<Quantity> find_in(const fs::path& output) const;
  [[nodiscard]] const std::string& pattern() const { return pattern_; }
  // For a message, such as `--metric "score: (.*)"`.
  [[nodiscard]] std::string describe() const;

  bool lower_is_better = false;

 private:
  std::string flag_;
  std::string pattern_;
};

}  // namespace weft::command
