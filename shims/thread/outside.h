// What other processes have done to the homes whose tids they may know.
// core/monitor/outside_watch.h says when weft looks.
#pragma once

#include "core/model/machine.h"

namespace weft::outside {

// On sysmon, which may not bind a fiber: a holder of that lock may be waiting for it. So it asks an
// idle home to look at itself.
void look_at_homes(bool for_signals);
void look_at_own_home(Machine& home);

}  // namespace weft::outside
