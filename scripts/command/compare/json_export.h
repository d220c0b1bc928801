// A finished comparison, written for a program. docs/command.md lists the keys, which only grow.
#pragma once

#include <string>

#include "scripts/command/compare/plan.h"

namespace weft::command {

std::string as_json(const Plan& plan, const Results& results);

}  // namespace weft::command
