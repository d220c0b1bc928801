#include "scripts/command/arguments.h"

#include <getopt.h>

#include <algorithm>
#include <ranges>

#include "core/base/text.h"
#include "scripts/command/failure.h"

namespace weft::command {

namespace {

// getopt_long() returns this plus an option's index, which no short option can equal.
constexpr int kFirstOption = 256;
constexpr int kOperand = 1;  // if its rules start with "-"

std::vector<option> getopt_table(const Options& options) {
  std::vector<option> table;
  for (const Option& each : options) {
    table.push_back({each.name.c_str(), each.placeholder.empty() ? no_argument : required_argument,
                     nullptr, kFirstOption + static_cast<int>(table.size())});
  }
  table.push_back({});
  return table;
}

Failure misused(const Option& option) {
  if (option.placeholder.empty()) return Failure("--" + option.name + " takes no value");
  return Failure("--" + option.name + " needs a value: " + option.synopsis());
}

}  // namespace

std::optional<int64_t> whole_number(std::string_view text, int64_t lowest, int64_t highest) {
  text = trimmed(text);
  const int64_t number = take_number(text);
  if (!text.empty() || number < lowest || number > highest) return {};
  return number;
}

Arguments::Arguments(const Usage& usage, std::span<char*> words) : usage_(usage) {
  const Options options = usage.all_options();
  const std::vector<option> table = getopt_table(options);
  std::vector<char*> argv{program_invocation_name};
  argv.insert(argv.end(), words.begin(), words.end());
  const char* rules = usage.operands.starts_with("PID") ? "-:h" : "+:h";
  while (!has("help")) {
    const int at = optind;
    const int found = getopt_long(argv.size(), argv.data(), rules, table.data(), nullptr);
    if (found == -1) break;
    if (found == kOperand) {
      operands_.emplace_back(optarg);
      continue;
    }
    if (found == 'h') {
      given_.emplace_back("help", "");
      break;
    }
    if (found < kFirstOption) {
      if (optopt >= kFirstOption) throw misused(options[optopt - kFirstOption]);
      throw Failure(
          fmt::format("unknown option {}; see 'weft {} --help'", quote(argv[at]), usage.name));
    }
    const Option& option = options[found - kFirstOption];
    const std::string value = option.placeholder.empty() ? "" : optarg;
    if (!option.placeholder.empty() && trimmed(value).empty()) throw misused(option);
    given_.emplace_back(option.name, value);
  }
  operands_.insert(operands_.end(), argv.begin() + optind, argv.end());
}

std::optional<std::string> Arguments::text(std::string_view name) const {
  const auto last = std::ranges::find_if(std::views::reverse(given_),
                                         [&](const Given& each) { return each.first == name; });
  return last == given_.rend() ? std::nullopt : std::optional(last->second);
}

int64_t Arguments::number(std::string_view name, int64_t fallback, int64_t lowest,
                          int64_t highest) const {
  const std::optional<std::string> value = text(name);
  if (!value) return fallback;
  if (const auto number = whole_number(*value, lowest, highest)) return *number;
  throw Failure(fmt::format("--{} takes a whole number from {} to {}, not {}", name, lowest,
                            highest, quote(*value)));
}

const Words& Arguments::command() const {
  if (operands_.empty()) throw Failure("no command given; usage: " + usage_.synopsis());
  return operands_;
}

}  // namespace weft::command
