// weft's descriptors may lie below the program's limit, which then leaves it fewer numbers than it
// would have natively. That shows only when it runs out, so that is when they make way.
#include "core/resources/own_descriptors.h"
#include "shims/io/files.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/task/task.h"

namespace weft::files {

Shortage relieve_shortage() {
  if (this_task().io.has_own_files() || !own::may_have_been_in_the_way()) return Shortage::stands;
  if (own::has_room_beside()) return Shortage::may_be_over;
  if (own::move_beyond_limit())
    return own::has_room_beside() ? Shortage::may_be_over : Shortage::stands;
  return withdrawal::request("the program needs every descriptor that its limit allows")
             ? Shortage::ends_with_withdrawal
             : Shortage::stands;
}

}  // namespace weft::files
