#include "scripts/command/quantity.h"

#include <algorithm>
#include <cmath>
#include <regex>

#include "core/base/text.h"
#include "scripts/command/quoting.h"

namespace weft::command {

namespace {

struct Scale {
  const char* spellings;  // in lower case; an "s" may be added to each
  double factor;
};

// Whole factors, so that 2 ms is exactly 2000 us.
constexpr Scale kNanoseconds[] = {
    {"ns nsec nanosecond", 1},    {"us µs μs usec µsec μsec microsecond", 1e3},
    {"ms msec millisecond", 1e6}, {"s sec second", 1e9},
    {"m min minute", 60e9},       {"h hr hour", 3600e9},
};
constexpr Scale kBytes[] = {{"b byte", 1}, {"bit", 0.125}};
constexpr std::pair<std::string_view, int> kPrefixes[] = {
    {"", 0}, {"ki", 1}, {"mi", 2}, {"gi", 3}, {"ti", 4}, {"k", 1}, {"m", 2}, {"g", 3}, {"t", 4},
};

// What a "KB" has of bytes, and an "MB" of those. wrk and iperf mean 1024. A program that means
// 1000 shows it by writing "kB", as dd does.
double kilobyte_beside(std::string_view one, std::string_view other) {
  return one == "kB" || other == "kB" ? 1000 : 1024;
}

std::optional<double> factor_in(std::span<const Scale> scales, const std::string& word) {
  for (const Scale& scale : scales) {
    for (const std::string& spelling : words_of(scale.spellings)) {
      if (word == spelling || word == spelling + 's') return scale.factor;
    }
  }
  return {};
}

std::string in_lower_case(std::string_view word) {
  std::string result(word);
  for (char& letter : result) letter = std::tolower(static_cast<unsigned char>(letter));
  return result;
}

// Letter case matters only here: "m" is a minute, as wrk and time(1) print it, and "M" a million.
std::optional<double> nanoseconds_in(std::string_view word) {
  return word == "M" ? std::nullopt : factor_in(kNanoseconds, in_lower_case(word));
}

// A word may be taken for `factor` times `base`, which is empty for a plain count.
struct Reading {
  std::string base;
  double factor;
};

// Of a word that we do not know, only its counterpart tells whether it starts with a prefix: "Mops"
// does beside "Kops", and "Messages" does not. The last reading, a plain count, is the fallback.
std::vector<Reading> readings_of(std::string_view word, double kilobyte = 1024) {
  if (const auto time = nanoseconds_in(word)) return {{"nanosecond", *time}};
  const std::string lower = in_lower_case(word);
  std::vector<Reading> readings;
  for (const auto& [prefix, power] : kPrefixes) {
    if (!lower.starts_with(prefix)) continue;
    const std::string base = lower.substr(prefix.size());
    const std::optional<double> bytes = factor_in(kBytes, base);
    const double factor = std::pow(prefix.ends_with('i') ? 1024
                                   : bytes == 1          ? kilobyte
                                                         : 1000,
                                   power);
    if (base.empty()) return {{"", factor}};
    if (bytes) return {{"byte", factor * *bytes}};
    readings.push_back({base, factor});
  }
  readings.push_back({"", 1});
  return readings;
}

// How many of `to` make one of `from`.
std::optional<double> ratio_of(std::string_view from, std::string_view to) {
  const double kilobyte = kilobyte_beside(from, to);
  const std::vector<Reading> targets = readings_of(to, kilobyte);
  for (const Reading& source : readings_of(from, kilobyte)) {
    const auto target = std::ranges::find(targets, source.base, &Reading::base);
    if (target != targets.end()) return source.factor / target->factor;
  }
  return {};
}

// Adds the further parts of a time, which `rest` starts with.
void add_smaller_parts(Quantity& time, std::string rest) {
  static const std::regex kPart(R"(^(\d+(?:\.\d+)?)([a-z]+))");
  for (std::smatch part; std::regex_search(rest, part, kPart); rest = part.suffix()) {
    const std::optional<double> so_far = time.in(part.str(2));
    if (!so_far) return;
    time = {*so_far + std::strtod(part.str(1).c_str(), nullptr), part.str(2)};
  }
}

}  // namespace

std::optional<double> Quantity::in(std::string_view other_unit) const {
  std::string_view own_unit = unit;
  const auto above = ratio_of(take_until(own_unit, '/'), take_until(other_unit, '/'));
  const auto below = ratio_of(own_unit, other_unit);
  if (!above || !below) return {};
  return number * *above / *below;
}

std::optional<Quantity> first_quantity_in(const std::string& text, const std::string& sequel) {
  // A hyphen right after a word is no minus sign.
  static const std::regex kNumber(R"((\B-)?(\d+(,\d{3})*(\.\d+)?|\.\d+)([eE][-+]?\d+)?)");
  // It skips the digits that `text` has cut off.
  static const std::regex kUnit(R"(^(?:[.,]?\d)*[ \t]?((?:[a-zA-Z]|µ|μ)*(?:/[a-zA-Z]+)?))");
  std::smatch number;
  if (!std::regex_search(text, number, kNumber)) return {};
  const std::string rest = number.suffix().str() + sequel;
  std::smatch unit;
  std::regex_search(rest, unit, kUnit);
  Quantity quantity{std::strtod(replaced(number.str(), ",", "").c_str(), nullptr), unit.str(1)};
  if (nanoseconds_in(quantity.unit)) add_smaller_parts(quantity, unit.suffix());
  return std::isfinite(quantity.number) ? std::optional(quantity) : std::nullopt;
}

std::optional<double> seconds_from(std::string_view text) {
  static const std::regex kPart(R"(^(\d{1,9}(?:\.\d{1,9})?) ?([a-z]{0,12}) ?)");
  std::string rest = in_lower_case(trimmed(text));
  double total = 0;
  for (std::smatch part; std::regex_search(rest, part, kPart); rest = part.suffix()) {
    const bool is_bare = part.str(1) == trimmed(text);
    const std::optional<double> unit = nanoseconds_in(is_bare ? "s" : part.str(2));
    if (!unit) return {};
    total += *unit * std::strtod(part.str(1).c_str(), nullptr);
  }
  return rest.empty() ? std::optional(total / 1e9) : std::nullopt;
}

bool has_scale(std::string_view unit) {
  return unit.contains('/') || (!unit.empty() && readings_of(unit).size() == 1);
}

}  // namespace weft::command
