// Every fiber of a process that stands still, with its stack.
#pragma once

#include <sys/user.h>

#include "scripts/command/process/fibers.h"
#include "scripts/command/process/unwinder.h"

namespace weft::command {

struct DumpedFiber : FiberView {
  Nanos cpu_time = 0;
  Stack stack{};  // empty if its kernel thread would not stop

  // The fiber that must act before this one can go on: see waits.h.
  enum class Awaits : uint8_t { unknown, mutex, exit } awaits = Awaits::unknown;
  int32_t blocker_id = 0;
  const DumpedFiber* blocker = nullptr;  // null if that has ended
};

// In order of id. `threads` has the registers of the kernel threads.
std::vector<DumpedFiber> take_snapshot(Target& target, const Modules& modules,
                                       const DebugDescriptor& layout,
                                       const std::map<pid_t, user_regs_struct>& threads);

}  // namespace weft::command
