// The command line.
#pragma once

#include <vector>

#include "scripts/simulate/workloads.h"

namespace weft::simulation {

struct Options {
  std::vector<const Workload*> workloads;
  std::vector<uint32_t> cores;  // rising
  std::vector<Costs> machines;  // they differ in the cost of a line
};

// Throws for a bad one, and exits after --help.
Options parse_options(int count, char** words);

}  // namespace weft::simulation
