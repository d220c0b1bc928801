// WEFT_SCHEDTRACE: a line about the scheduler, at intervals. sysmon prints it.
#pragma once

#include "core/base/clock.h"

namespace weft::schedtrace {

// At activation.
void start();

// Returns when the next line is due: never, if the setting is off.
Nanos print_when_due(Nanos time);

}  // namespace weft::schedtrace
