// A subcommand's arguments, parsed as its Usage says.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "scripts/command/quoting.h"
#include "scripts/command/usage.h"

namespace weft::command {

// Empty unless `text` is one whole number in the range. White space around it is ignored.
std::optional<int64_t> whole_number(std::string_view text, int64_t lowest, int64_t highest);

class Arguments {
 public:
  using Given = std::pair<std::string, std::string>;  // name and value; a switch's value is empty

  // `words` are those after the subcommand's name. Options end at "--", after --help, and at the
  // first operand unless that may be a PID.
  Arguments(const Usage& usage, std::span<char*> words);

  // Of an option that is given more than once, the last counts.
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] bool has(std::string_view name) const { return text(name).has_value(); }
  [[nodiscard]] int64_t number(std::string_view name, int64_t fallback, int64_t lowest,
                               int64_t highest) const;
  [[nodiscard]] const std::vector<Given>& given() const { return given_; }

  [[nodiscard]] const Words& operands() const { return operands_; }
  // The operands, of which there must be at least one.
  [[nodiscard]] const Words& command() const;

 private:
  const Usage& usage_;
  std::vector<Given> given_;
  Words operands_;
};

}  // namespace weft::command
