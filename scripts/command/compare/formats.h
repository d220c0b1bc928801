// A finished comparison, written for a terminal, for a document and for a program.
#pragma once

#include <string>

#include "scripts/command/compare/plan.h"

namespace weft::command {

std::string as_text(const Plan& plan, const Results& results);
std::string as_markdown(const Plan& plan, const Results& results);
std::string as_json(const Plan& plan, const Results& results);

}  // namespace weft::command
