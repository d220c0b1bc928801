// Ending and replacing weft's own kernel threads: sysmon, the workers and the spare homes.
// The caller is a fiber at home, and every other fiber is bound and at home too.
#pragma once

namespace weft::helpers {

// Returns once the kernel no longer counts them as threads of the process.
void end();

// Replaces them by threads that have the caller's kernel state. False, with nothing changed, if the
// kernel refuses a thread. `unshared` has the flags of clone that they are not to be made with.
bool renew(long unshared);

}  // namespace weft::helpers
