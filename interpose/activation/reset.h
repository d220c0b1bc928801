// What a forked child resets: everything, in one step, when it activates again.
//
// Until then it is dormant, and uses only the variables marked WEFT_LASTING (core/base/lasting.h).
// shims/process/fork.cpp has already given back what the kernel holds: signals and descriptors.
#pragma once

namespace weft {

// Unmaps the memory of the parent's activation, and fills every variable of the library that is not
// lasting with zeros. The process must have one thread. False if the kernel refuses.
//
// The first activation does the same, so that a variable which lacks its mark is found out at once.
bool reset_all_state();

}  // namespace weft
