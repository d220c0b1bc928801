#include "scripts/command/help.h"

#include <fmt/core.h>

#include <sstream>

#include "scripts/command/subcommands.h"

namespace weft::command {

namespace {

constexpr size_t kColumns = 80;

// Fills lines with `text`. The first starts with `head`, and the others line up beneath its end.
std::string filled(const std::string& head, std::string_view text) {
  std::string result;
  std::string line = head;
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word; line += word) {
    if (line.size() == head.size()) continue;
    if (line.size() + word.size() < kColumns) {
      line += ' ';
    } else {
      result += line + '\n';
      line.assign(head.size(), ' ');
    }
  }
  return result + line + '\n';
}

std::string listed(std::string_view title, const Options& options) {
  if (options.empty()) return "";
  std::string text = fmt::format("\n{}:\n", title);
  for (const Option& option : options) {
    if (!option.help.empty())
      text += filled(fmt::format("  {:<19} ", option.synopsis()), option.help);
  }
  return text;
}

}  // namespace

std::string general_help() {
  std::string text = "Usage: weft SUBCOMMAND [OPTION...] ...\n       weft --help | --version\n\n";
  text += filled("", kDescription) + "\nSubcommands:\n";
  for (const Subcommand& each : kSubcommands) {
    text += filled(fmt::format("  {:<9}", each.usage.name), each.usage.summary);
  }
  return text + "\n'weft SUBCOMMAND --help' lists its options; 'man weft' has them all.\n";
}

std::string help_for(const Usage& usage) {
  return "Usage: " + usage.synopsis() + "\n\n" + filled("", usage.description) +
         listed("Options", usage.options) + listed("Settings of the library", usage.settings) +
         (usage.example.empty() ? "" : "\nExample:\n  " + usage.example + '\n');
}

}  // namespace weft::command
