// A yield through the gate would touch a page of each fiber's side stack, and save its vectors.
#include "core/sched/switch.h"
#include "interpose/exports/door.h"
#include "interpose/libc/libc.h"

namespace weft {

WEFT_EXPORT(int, sched_yield, ()) {
  bool has_switched = false;
  if (!locks_are_wrapped) try_inside_weft([&] { has_switched = yield(); });
  return has_switched ? 0 : libc.sched_yield();
}

}  // namespace weft
