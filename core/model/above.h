// What core needs from the layer above it. Set before the scheduler starts.
#pragma once

#include "core/model/machine.h"

namespace weft {

struct Hooks {
  // A kernel thread takes up a role. It starts with every signal blocked.
  void (*machine_started)(Machine&) = [](Machine&) {};
  // A new fiber's first code. Never returns.
  void (*fiber_started)(Fiber&) = nullptr;
  // A fiber that called exit_fiber() has left its stack; its record is freed next.
  void (*fiber_ended)(Fiber&) = [](Fiber&) {};
  // The netpoller's signal descriptor is readable, or sysmon was asked to look.
  void (*signals_arrived)() = [] {};
  // About once a second, and until it returns false: give spare memory back.
  bool (*trim)() = [] { return false; };
  // For the trace. Both are plain look-ups, which may run anywhere.
  std::string_view (*name_of)(Fiber&) = nullptr;
  const char* (*describe_error)(int) = nullptr;
  void (*libc_gate)() = nullptr;
  void (*inline_gate)() = nullptr;
};

inline constinit Hooks hooks;

}  // namespace weft
