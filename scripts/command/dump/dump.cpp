// `weft dump`: what every fiber of a running process is doing.
#include <iostream>

#include "scripts/command/dump/listing.h"
#include "scripts/command/failure.h"
#include "scripts/command/process/descriptor.h"
#include "scripts/command/process/waits.h"
#include "scripts/command/subcommands.h"

namespace weft::command {

const Usage kDumpUsage{
    .name = "dump",
    .operands = "PID",
    .summary = "Show what every fiber of a running process is doing.",
    .description =
        "Prints each fiber's id, name, state and backtrace, and who holds the mutex that it waits "
        "for. Fibers with the same stack are grouped, and lock cycles come first. The process "
        "pauses while it is read, and then goes on unharmed. This needs the right to trace it, as "
        "a debugger does, and no setting made beforehand.",
    .example = "weft dump \"$(pidof mariadbd)\"",
};

namespace {

pid_t pid_in(const Words& operands) {
  if (operands.size() != 1) throw Failure("one process id is needed; usage: weft dump PID");
  if (const auto pid = whole_number(operands[0], 1, INT32_MAX)) return static_cast<pid_t>(*pid);
  throw Failure(quote(operands[0]) + " is not a process id");
}

// Symbols and output come later, so that neither keeps the process waiting.
std::vector<FiberView> take_snapshot(Tracee& tracee, const Modules& modules) {
  const DebugDescriptor layout = read_descriptor(tracee, modules);
  const Pause pause(tracee, layout.call_return);
  tracee.forget_pages();
  std::vector<FiberView> fibers = read_fibers(tracee, layout, pause, Unwinder(tracee, modules));
  find_blockers(tracee, fibers);
  if (fibers.empty()) throw tracee.failure("has ended");
  return fibers;
}

}  // namespace

int dump_command(const Arguments& arguments) {
  Tracee tracee(pid_in(arguments.operands()));
  const Modules modules(tracee);
  write_listing(std::cout, tracee.pid(), take_snapshot(tracee, modules), modules);
  return 0;
}

}  // namespace weft::command
