#include "scripts/command/subcommands.h"

#include "scripts/command/compare/compare.h"
#include "scripts/command/dump/dump.h"
#include "scripts/command/run.h"
#include "scripts/command/stress.h"

namespace weft::command {

std::span<const Subcommand> subcommands() {
  static const Subcommand kTable[] = {
      {kRunUsage, run_command},
      {kCompareUsage, compare_command},
      {kStressUsage, stress_command},
      {kDumpUsage, dump_command},
  };
  return kTable;
}

}  // namespace weft::command
