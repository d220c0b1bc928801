#include "scripts/command/compare/metric.h"

#include <cmath>
#include <fstream>
#include <regex>

#include "scripts/command/failure.h"
#include "scripts/command/quoting.h"

namespace weft::command {

namespace {

// std::regex recurses once for each character that it matches.
constexpr size_t kLongestLine = 4096;

std::regex compiled(const std::string& pattern) try {
  return std::regex(pattern);
} catch (const std::regex_error& error) {
  throw Failure(
      fmt::format("--metric takes a regular expression, not {}: {}", quote(pattern), error.what()));
}

std::optional<double> first_number_in(const std::string& text) {
  static const std::regex kNumber(R"((\d+(,\d{3})*(\.\d+)?|\.\d+)([eE][-+]?\d+)?)");
  std::smatch number;
  if (!std::regex_search(text, number, kNumber)) return {};
  const double value = std::strtod(replaced(number.str(), ",", "").c_str(), nullptr);
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace

Metric::Metric(std::string pattern) : pattern_(std::move(pattern)) { compiled(pattern_); }

std::optional<double> Metric::find_in(const fs::path& output) const {
  const std::regex expression = compiled(pattern_);
  std::optional<double> last;
  std::ifstream file(output);
  for (std::string line; std::getline(file, line);) {
    line.resize(std::min(line.size(), kLongestLine));
    std::smatch match;
    if (!std::regex_search(line, match, expression)) continue;
    if (const auto number = first_number_in(match.str(match.size() > 1 ? 1 : 0))) last = number;
  }
  return last;
}

}  // namespace weft::command
