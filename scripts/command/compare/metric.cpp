#include "scripts/command/compare/metric.h"

#include <cmath>
#include <regex>

#include "scripts/command/failure.h"
#include "scripts/command/output.h"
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

// A hyphen right after a word is no minus sign.
std::optional<double> first_number_in(const std::string& text) {
  static const std::regex kNumber(R"((\B-)?(\d+(,\d{3})*(\.\d+)?|\.\d+)([eE][-+]?\d+)?)");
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
  for_each_output_line(output, [&](std::string_view whole) {
    const std::string line(whole.substr(0, kLongestLine));
    std::smatch match;
    if (!std::regex_search(line, match, expression)) return;
    if (const auto number = first_number_in(match.str(match.size() > 1 ? 1 : 0))) last = number;
  });
  return last;
}

}  // namespace weft::command
