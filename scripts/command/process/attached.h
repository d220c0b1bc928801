// A live process that has loaded weft, as the subcommands that take a PID see it.
#pragma once

#include "scripts/command/arguments.h"
#include "scripts/command/process/descriptor.h"

namespace weft::command {

// Fails unless the operands are one process id.
pid_t pid_in(const Arguments& arguments, const Usage& usage);

// Nothing is stopped or traced by this.
struct Attached {
  explicit Attached(pid_t pid)
      : tracee(pid), modules(tracee), layout(find_descriptor(tracee, modules)) {}

  Standing standing() { return read_standing(tracee, layout); }
  void require_fibers() { command::require_fibers(tracee, layout); }

  Tracee tracee;
  Modules modules;
  DebugDescriptor layout;
};

}  // namespace weft::command
