// A fence on every thread at once. It lets the frequent side of a protocol do without one.
#pragma once

namespace weft {

// At activation. False if the kernel refuses.
bool prepare_fences();

// Makes every other running thread of the process execute a fence.
void fence_all_threads();

}  // namespace weft
