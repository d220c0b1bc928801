// The samples of one process, still as addresses, as looking symbols up would take the CPU from it.
//
// Each look sees every fiber's state, and the kernel and weft count its CPU time. Stacks only
// divide those times. So a thread that is seldom caught still has the right total.
#pragma once

#include "scripts/command/process/unwinder.h"
#include "scripts/command/profile/entries.h"

namespace weft::command {

struct Trace {
  int32_t id = 0;
  std::string name;
  Stack stack;  // empty if it was not caught

  auto operator<=>(const Trace&) const = default;
};

struct WaitKind {
  int32_t inner_id;
  Spent spent;
  std::string reason;

  auto operator<=>(const WaitKind&) const = default;
};

struct WaitUse {
  int32_t id = 0;
  std::string name;
  Nanos time = 0;
  std::map<std::pair<Stack, std::optional<Trace>>, uint32_t> caught;  // with the mutex's holder
};

struct ThreadUse {
  int32_t id = 0;
  std::string name;
  ThreadTimes times;
  bool is_lasting = false;  // it was there at more than one look, and so `times` is about right
  std::map<Stack, uint32_t> caught;
};

struct StackSamples {
  std::map<WaitKind, WaitUse> waits;
  std::unordered_map<int32_t, ThreadUse> threads;  // by inner id
  Nanos process_cpu_time = 0;
};

ProfileEntries entries_of(const StackSamples& samples, const Modules& modules);

}  // namespace weft::command
