// Warns of a variable that starts like a setting and is none, as a slip of the keyboard leaves it.
// All inline, as the weft command uses it too.
//
// Children inherit the variable, and their standard error may be a parent's data. So the process
// that warns adds a mark to its environment, which keeps them quiet until the names change.
// Rejected: removing the variable, which may be the program's own; and reading the parent's
// environment, which an exec or a daemon defeats.
#pragma once

#include <algorithm>
#include <numeric>

#include "core/base/hash.h"
#include "core/base/text.h"

namespace weft {

inline constexpr std::string_view kWarnedMark = "WEFT_WARNED";

inline constexpr std::array kVariables{
#define ROW(field, variable, ...) std::string_view(variable),
#define NUMBER ROW
#define SWITCH ROW
#define PATH ROW
#define NAMES ROW
#include "core/config/settings.def"
#undef NUMBER
#undef SWITCH
#undef PATH
#undef NAMES
#undef ROW
};

constexpr char in_upper_case(char letter) {
  return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
}

// How many letters of `name` must be added, dropped or changed to give `variable`, case aside.
inline size_t edits_between(std::string_view name, std::string_view variable) {
  constexpr size_t kLongest = std::ranges::max(kVariables, {}, &std::string_view::size).size();
  std::array<size_t, kLongest + 1> edits{};  // from the letters so far to each start of `variable`
  std::ranges::iota(edits, 0);
  for (const char letter : name) {
    size_t without_either = edits[0]++;
    for (size_t length = 1; length <= variable.size(); ++length) {
      const size_t changed = without_either + (in_upper_case(letter) != variable[length - 1]);
      without_either = edits[length];
      edits[length] = std::min({changed, edits[length] + 1, edits[length - 1] + 1});
    }
  }
  return edits[variable.size()];
}

inline std::string_view nearest_variable(std::string_view name) {
  return std::ranges::min(kVariables, {},
                          [&](std::string_view each) { return edits_between(name, each); });
}

// The name in a "NAME=value" entry if it deserves a warning, or else nothing.
inline std::string_view unknown_name_in(std::string_view entry) {
  constexpr std::string_view kPrefix = "WEFT_";
  if (!std::ranges::starts_with(entry, kPrefix, {}, in_upper_case)) return {};
  const std::string_view name = take_until(entry, '=');
  const bool is_known = name == kWarnedMark || std::ranges::contains(kVariables, name);
  return is_known || trimmed(entry).empty() ? std::string_view() : name;
}

// Calls warn(line) for each unknown variable, unless the environment's mark covers them. If it has
// warned, it returns true and leaves in `mark` the entry that the caller must add.
bool warn_of_unknown_variables(char** environment, TextWriter& mark, auto warn) {
  uint64_t digest = 0;  // of the names, in whatever order
  char** end = environment;
  for (; end != nullptr && *end != nullptr; ++end) {
    const std::string_view name = unknown_name_in(*end);
    digest += std::ranges::fold_left(name, uint64_t{0},
                                     [](uint64_t sum, char next) { return scramble(sum + next); });
  }
  if (digest == 0) return false;
  mark << kWarnedMark << '=' << (digest >> 32);
  const std::span entries(environment, end);
  if (std::ranges::contains(entries, mark.view())) return false;
  for (const char* entry : entries) {
    constexpr size_t kMostShown = 64;
    const std::string_view name = unknown_name_in(entry).substr(0, kMostShown);
    if (name.empty()) continue;
    Text<512> line;
    line << Quoted{name} << " is no setting, and is ignored; the nearest is "
         << nearest_variable(name);
    warn(line.view());
  }
  return true;
}

}  // namespace weft
