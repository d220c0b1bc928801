// What a program of cases says of itself. See tests/programs/support/program.h.
#pragma once

#include "tests/harness/placement.h"
#include "tests/harness/process.h"

namespace weft::test {

// A program's status when this machine cannot show what it checks. Its output says why.
inline constexpr int kSkipped = 77;

Words cases_of(const std::string& program);

// Throws if the program has no such case, or if a note makes no sense.
Placement declared_placement(const std::string& program, const std::string& its_case);

}  // namespace weft::test
