// A finished comparison, written for people: in a terminal, and in a document.
#pragma once

#include <string>

#include "scripts/command/compare/plan.h"

namespace weft::command {

std::string as_text(const Plan& plan, const Results& results);
std::string as_markdown(const Plan& plan, const Results& results);

}  // namespace weft::command
