// What a subcommand accepts, as data. The parser, --help, the manual page and the bash completion
// all read it, so they cannot disagree.
#pragma once

#include <string>
#include <vector>

namespace weft::command {

struct Option {
  std::string name;         // without the dashes
  std::string placeholder;  // empty if it takes no value; PATH and DIR complete to file names
  std::string help;         // empty if it is accepted but not listed

  [[nodiscard]] std::string synopsis() const {
    return "--" + name + (placeholder.empty() ? "" : " " + placeholder);
  }
};

using Options = std::vector<Option>;

struct Usage {
  std::string name;
  std::string operands;  // COMMAND, PID and CORE in it are completed as such
  std::string summary;
  std::string description;
  Options options{};
  Options settings{};  // the rows of settings.def that it takes as flags
  std::string example{};

  [[nodiscard]] std::string synopsis() const { return "weft " + name + " [OPTION...] " + operands; }

  [[nodiscard]] Options all_options() const {
    Options all = options;
    all.insert(all.end(), settings.begin(), settings.end());
    all.push_back({"help", "", ""});
    return all;
  }
};

}  // namespace weft::command
