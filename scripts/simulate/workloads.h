// The workloads. Each grows with the number of cores, so that ideally they all stay as busy.
#pragma once

#include <span>

#include "scripts/simulate/world.h"

namespace weft::simulation {

struct Target {
  uint32_t cores;
  double share;  // of the ideal
};

struct Workload {
  std::string_view name;
  std::string_view description;
  void (*start)();
  // Operations a second, if scheduling cost nothing.
  double (*ideal)(uint32_t cores);
  Nanos warm_up;
  std::array<Target, 2> targets;
  double most_line_moves;  // for each operation, where it has a target
};

std::span<const Workload> workloads();

// Ends the process.
[[noreturn]] void measure(const Workload& workload, uint32_t cores, const Costs& costs,
                          Findings& findings);

}  // namespace weft::simulation
