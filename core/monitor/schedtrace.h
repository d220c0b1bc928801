// WEFT_SCHEDTRACE: a line about the scheduler, at intervals. sysmon prints it.
#pragma once

#include "core/base/clock.h"

namespace weft {

class Schedtrace {
 public:
  Schedtrace();

  // Returns when the next line is due: never, if the setting is off.
  Nanos print_when_due(Nanos time);

 private:
  Nanos started_at_;
  Nanos due_;
};

}  // namespace weft
