// The table of subcommands.
#pragma once

#include <span>
#include <string_view>

#include "scripts/command/usage.h"

namespace weft::command {

struct Subcommand {
  const Usage& usage;
  // Takes the words after the subcommand's name and returns the exit status, or throws a Failure.
  int (*run)(std::span<char*> words);
};

std::span<const Subcommand> subcommands();

inline constexpr std::string_view kSummary = "run a program's threads as fibers";

inline constexpr std::string_view kDescription =
    "weft runs the threads of an unmodified glibc program as fibers over a few kernel threads, "
    "by preloading libweft.so. It needs no root and no rebuild.";

}  // namespace weft::command
