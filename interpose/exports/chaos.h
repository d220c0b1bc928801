// A race between a check and an act needs a switch just where a thread has let others in, and a
// random preemption seldom lands there. So under chaos, unlocks and wakes may switch.
#pragma once

#include "core/config/settings.h"
#include "core/sched/switch.h"
#include "interpose/exports/door.h"

namespace weft {

[[gnu::cold, gnu::noinline]] inline int yield_at_random(int result) {
  constexpr uint32_t kOdds = 8;
  try_inside_weft([] {
    if (this_machine().random.below(kOdds) == 0) yield();
  });
  return result;
}

// Runs outside weft, and passes the export's result on.
inline int chaos_may_switch(int result) {
  return settings.chaos < 0 ? result : yield_at_random(result);
}

}  // namespace weft
