// Lines that weft prints while the program runs, because a setting has asked for them.
#pragma once

#include "core/base/text.h"

namespace weft {

// At load, if the settings may lead to a notice.
void note_standard_error();

// Drops the line if descriptor 2 has become another file, which may hold the program's data. So it
// does for a full pipe, which would stall the scheduler, and for a broken one, which would send the
// program SIGPIPE.
void print_notice(const TextWriter& line);

}  // namespace weft
