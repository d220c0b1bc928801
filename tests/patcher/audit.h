// Judges the planner's plans by objdump's listing of the unpatched file.
#pragma once

#include <string>
#include <vector>

#include "interpose/arch/x86_64/rewrite/plan.h"
#include "tests/patcher/listing.h"

namespace weft::test {

// One line for each plan that could change what the program does.
std::string audit(const Listing& listing, const std::vector<patch::Plan>& plans);

// The sites with a patch that no direct branch gets past.
std::set<uintptr_t> fully_patched(const Listing& listing, const std::vector<patch::Plan>& plans);

}  // namespace weft::test
