// The read and write families on a file that set_emulated() has named.
#pragma once

#include "shims/io/open_file.h"

namespace weft::files {

// As for a file of /proc, each buffer of a vector is a transfer of its own.
long serve_emulated(const Call& call, Direction direction, Emulation emulation);

// False as long as there has been no such file.
bool any_is_emulated();

}  // namespace weft::files
