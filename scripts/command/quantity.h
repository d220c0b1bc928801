// Numbers with units, as programs print them and as people type them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weft::command {

struct Quantity {
  double number = 0;
  std::string unit;  // as it was written, such as "ms", "k" or "MiB/s"; any word may stand here

  // The number in another unit. Empty if that is of another kind, as a size is to a time.
  [[nodiscard]] std::optional<double> in(std::string_view other_unit) const;
};

// The first number in `text`. Its unit may lie in `sequel`, the text that follows. A time in
// several parts, such as "1m30s", comes in the unit of the last.
std::optional<Quantity> first_quantity_in(const std::string& text, const std::string& sequel = "");

// A length of time and nothing else, such as "90", "10m" or "1h 30min". A bare number is seconds.
std::optional<double> seconds_from(std::string_view text);

// False for a word that only says what is counted, such as "requests".
bool has_scale(std::string_view unit);

}  // namespace weft::command
