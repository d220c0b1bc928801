#include "scripts/command/setting_rows.h"

#include <fmt/core.h>

namespace weft::command {

namespace {

using Kind = SettingRow::Kind;

Kind switch_kind(bool fallback) { return fallback ? Kind::on_by_default : Kind::off_by_default; }

std::string range(int64_t lowest, int64_t highest) {
  return fmt::format("{} to {}", lowest, highest);
}

}  // namespace

Option SettingRow::option() const {
  if (kind != Kind::on_by_default) return {flag, placeholder, help + " [" + assignment() + "]"};
  const auto initial = static_cast<char>(std::tolower(help[0]));
  return {"no-" + flag, "", fmt::format("Do not {}{} [{}]", initial, help.substr(1), assignment())};
}

std::string SettingRow::assignment() const {
  if (!placeholder.empty()) return variable + '=' + placeholder;
  return variable + (kind == Kind::on_by_default ? "=0" : "=1");
}

const std::vector<SettingRow>& setting_rows() {
  static const std::vector<SettingRow> rows{
#define NUMBER(field, variable, flag, fallback, lowest, highest, placeholder, help) \
  {Kind::number, variable, flag, placeholder, range(lowest, highest), help},
#define SWITCH(field, variable, flag, fallback, help)    \
  {switch_kind(fallback),                                \
   variable,                                             \
   flag,                                                 \
   "",                                                   \
   (fallback) ? "1 (default) or 0" : "0 (default) or 1", \
   help},
#define PATH(field, variable, flag, help) \
  {Kind::path, variable, flag, "PATH", "a path; %p is the process id", help},
#define NAMES(field, variable, flag, help) \
  {Kind::names, variable, flag, "NAMES", "names, separated by commas", help},
#include "core/config/settings.def"
#undef NUMBER
#undef SWITCH
#undef PATH
#undef NAMES
  };
  return rows;
}

Options setting_options(std::string_view except) {
  Options options;
  for (const SettingRow& row : setting_rows()) {
    if (row.variable == except) continue;
    options.push_back(row.option());
    if (row.kind == Kind::on_by_default) options.push_back({row.flag, "", ""});
    if (row.kind == Kind::off_by_default) options.push_back({"no-" + row.flag, "", ""});
  }
  return options;
}

}  // namespace weft::command
