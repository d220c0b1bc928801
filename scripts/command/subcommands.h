// The table of subcommands.
#pragma once

#include <array>
#include <string_view>

#include "scripts/command/arguments.h"

namespace weft::command {

// Each pair is defined in the file of its name. A function returns the exit status, or throws a
// Failure.
extern const Usage kRunUsage, kCompareUsage, kStressUsage, kStatusUsage, kTopUsage, kProfileUsage,
    kDumpUsage, kOffUsage;
int run_command(const Arguments& arguments);
int compare_command(const Arguments& arguments);
int stress_command(const Arguments& arguments);
int status_command(const Arguments& arguments);
int top_command(const Arguments& arguments);
int profile_command(const Arguments& arguments);
int dump_command(const Arguments& arguments);
int off_command(const Arguments& arguments);

struct Subcommand {
  const Usage& usage;
  int (*run)(const Arguments& arguments);
};

inline constexpr std::array<Subcommand, 8> kSubcommands{{
    {kRunUsage, run_command},
    {kCompareUsage, compare_command},
    {kStressUsage, stress_command},
    {kStatusUsage, status_command},
    {kTopUsage, top_command},
    {kProfileUsage, profile_command},
    {kDumpUsage, dump_command},
    {kOffUsage, off_command},
}};

inline constexpr std::string_view kSummary = "run a program's threads as fibers";

inline constexpr std::string_view kDescription =
    "weft runs the threads of an unmodified glibc program as fibers over a few kernel threads, "
    "by preloading libweft.so. It needs no root and no rebuild.";

}  // namespace weft::command
