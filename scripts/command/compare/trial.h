// One measured run of one variant.
#pragma once

#include <span>
#include <string>

#include "scripts/command/compare/plan.h"
#include "scripts/command/progress.h"

namespace weft::command {

// Appends the run's figures to `series`. Returns why weft was not active, if it should have been.
// A run that fails ends the comparison: its last output is shown, and a Failure thrown.
std::string run_trial(const Plan& plan, Series& series, std::span<MetricUnit> units,
                      const Progress& progress);

}  // namespace weft::command
