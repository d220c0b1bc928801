// `weft dump`: what every fiber of a process is doing, or was doing when it dumped core.
#include <fmt/ranges.h>

#include <iostream>

#include "scripts/command/dump/listing.h"
#include "scripts/command/dump/waits.h"
#include "scripts/command/process/attached.h"
#include "scripts/command/process/pause.h"
#include "scripts/command/subcommands.h"

namespace weft::command {

const Usage kDumpUsage{
    .name = "dump",
    .operands = "PID | CORE",
    .summary = "Show the backtrace of every fiber of a process or core file.",
    .description =
        "Prints each fiber's id, name, state, CPU time and backtrace, and who holds the mutex that "
        "it waits for. Fibers with the same stack are grouped, and lock cycles come first. The "
        "process pauses while it is read, and then goes on unharmed. This needs the right to trace "
        "it, as a debugger does, and no setting made beforehand. A core file needs the program and "
        "its libraries where they were.",
    .options = {{"all-frames", "", "Show weft's own frames too."}},
    .example = "weft dump \"$(pidof mariadbd)\"",
};

namespace {

// Symbols and output come later, so that neither keeps the process waiting.
std::vector<DumpedFiber> read_paused(Attached& process) {
  process.require_fibers();
  const Pause pause(process);
  auto fibers = take_snapshot(process.tracee, process.modules, process.layout, pause.registers());
  find_blockers(process.tracee, fibers);
  return fibers;
}

void dump_core(const fs::path& path, OwnFrames own_frames) {
  CoreFile core(path);
  const Modules modules(core);
  const std::string lost = printable(fmt::format("{}", fmt::join(core.lost_files(), ", ")));
  if (modules.weft_debug() == 0 && !lost.empty())
    throw core.failure("had no weft, unless in a file that has since gone or changed: " + lost);
  auto fibers = take_snapshot(core, modules, read_descriptor(core, modules), core.registers());
  find_blockers(core, fibers);
  if (!lost.empty()) note("backtraces end at files that have gone or changed: " + lost);
  write_listing(std::cout, core.pid(), fibers, Symbols(modules, own_frames));
}

// A word that starts with a digit is meant for a pid, unless there is such a file and it is no pid.
bool names_core(const std::string& word) {
  if (whole_number(word, 0, INT64_MAX)) return false;
  std::error_code unreadable;
  return std::isdigit(static_cast<unsigned char>(word[0])) == 0 || fs::exists(word, unreadable);
}

}  // namespace

int dump_command(const Arguments& arguments) {
  const OwnFrames own_frames = arguments.has("all-frames") ? OwnFrames::shown : OwnFrames::hidden;
  if (arguments.operands().size() == 1 && names_core(arguments.operands()[0])) {
    dump_core(arguments.operands()[0], own_frames);
    return 0;
  }
  Attached process(pid_in(arguments, kDumpUsage));
  write_listing(std::cout, process.tracee.pid(), read_paused(process),
                Symbols(process.modules, own_frames));
  return 0;
}

}  // namespace weft::command
