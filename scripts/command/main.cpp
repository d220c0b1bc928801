// Picks the subcommand, and turns whatever ends it into an exit status.
#include <iostream>

#include "scripts/command/child.h"
#include "scripts/command/failure.h"
#include "scripts/command/help.h"
#include "scripts/command/subcommands.h"

namespace weft::command {

namespace {

const Subcommand& subcommand_named(std::string_view name) {
  for (const Subcommand& each : kSubcommands) {
    if (each.usage.name == name) return each;
  }
  throw Failure(fmt::format("unknown {} {}; see 'weft --help'",
                            name.starts_with('-') ? "option" : "subcommand", quote(name)));
}

int dispatch(std::span<char*> words) {
  if (words.empty()) throw Failure("no subcommand given; see 'weft --help'");
  const std::string_view first = words[0];
  if (first == "--version") {
    std::cout << "weft " WEFT_VERSION "\n";
  } else if (first == "--help" || first == "-h" || first == "help") {
    std::cout << (words.size() > 1 ? help_for(subcommand_named(words[1]).usage) : general_help());
  } else {
    const Subcommand& subcommand = subcommand_named(first);
    const Arguments arguments(subcommand.usage, words.subspan(1));
    if (!arguments.has("help")) return subcommand.run(arguments);
    std::cout << help_for(subcommand.usage);
  }
  return 0;
}

}  // namespace

}  // namespace weft::command

int main(int argc, char** argv) {
  using namespace weft::command;
  try {
    const int status = dispatch({argv + 1, argv + argc});
    if (!std::cout.flush()) throw Failure::from_errno("cannot write to standard output");
    return status;
  } catch (const Interrupted& interrupted) {
    die_by(interrupted.signal);
  } catch (const Failure& failure) {
    note(failure.what());
    return failure.status;
  } catch (const std::exception& error) {
    note(printable(error.what()));
    return kOwnError;
  }
}
