#include "scripts/command/compare/metric.h"

#include <regex>

#include "scripts/command/failure.h"
#include "scripts/command/output.h"
#include "scripts/command/quoting.h"

namespace weft::command {

namespace {

// std::regex recurses once for each character that it matches.
constexpr size_t kLongestLine = 4096;

}  // namespace

Metric::Metric(std::string flag, std::string pattern)
    : flag_(std::move(flag)), pattern_(std::move(pattern)) {
  try {
    std::ignore = std::regex(pattern_);
  } catch (const std::regex_error& error) {
    throw Failure(fmt::format("{} takes a regular expression, not {}: {}", flag_, quote(pattern_),
                              error.what()));
  }
}

std::string Metric::describe() const { return flag_ + ' ' + quote(pattern_); }

std::optional<Quantity> Metric::find_in(const fs::path& output) const {
  const std::regex expression(pattern_);
  std::optional<Quantity> last;
  for_each_output_line(output, [&](std::string_view whole) {
    const std::string line(whole.substr(0, kLongestLine));
    std::smatch match;
    if (!std::regex_search(line, match, expression)) return;
    const std::ssub_match& group = match[match.size() > 1 ? 1 : 0];
    if (const auto found = first_quantity_in(group, {group.second, line.end()})) last = found;
  });
  return last;
}

}  // namespace weft::command
