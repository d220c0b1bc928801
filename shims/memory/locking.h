// mlockall. weft's own memory is mostly never touched, and must not use up RLIMIT_MEMLOCK.
#pragma once

namespace weft {

// At activation, if the process has locked memory already.
void expect_locked_memory();

}  // namespace weft
