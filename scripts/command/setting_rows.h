// The rows of core/config/settings.def, as the command sees them: each is a variable and a flag.
#pragma once

#include <string>
#include <vector>

#include "scripts/command/usage.h"

namespace weft::command {

struct SettingRow {
  enum class Kind { number, on_by_default, off_by_default, path, names };

  Kind kind;
  std::string variable;
  std::string flag;
  std::string placeholder;  // empty for a switch
  std::string accepts;
  std::string help;

  // The flag that the documents list. For a switch, it is the one that changes the default.
  [[nodiscard]] Option option() const;
  // What that flag does, such as "WEFT_PROCS=N" or "WEFT_PREEMPT=0".
  [[nodiscard]] std::string assignment() const;
};

const std::vector<SettingRow>& setting_rows();

// The flags of every row but `except`. Switches come in both forms, to override the environment.
Options setting_options(std::string_view except = "");

}  // namespace weft::command
