// Reads the fiber table of a paused process.
#pragma once

#include "interpose/activation/debug.h"
#include "scripts/command/process/pause.h"
#include "scripts/command/process/unwinder.h"

namespace weft::command {

struct FiberView {
  int32_t id = 0;        // as the program knows it
  int32_t inner_id = 0;  // as glibc does
  std::string name;
  std::string state;   // running, runnable, waiting, or in a system call
  std::string detail;  // the wait reason, or the call's name
  uint64_t wait_object = 0;
  uint64_t exit_word = 0;  // the futex on which it is joined
  Stack stack;             // empty if its kernel thread would not stop

  // The fiber that must act before this one can go on: see waits.h.
  enum class Awaits : uint8_t { unknown, mutex, exit } awaits = Awaits::unknown;
  int32_t blocker_id = 0;
  const FiberView* blocker = nullptr;  // null if that has ended
};

// In order of id.
std::vector<FiberView> read_fibers(Tracee& tracee, const DebugDescriptor& layout,
                                   const Pause& pause, const Unwinder& unwinder);

}  // namespace weft::command
