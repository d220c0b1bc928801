#include "core/sched/binding.h"

#include "core/observe/stats.h"
#include "core/sched/switch.h"
#include "core/sched/wake.h"
#include "core/threads/homes.h"

namespace weft {

Machine* bind(Fiber& fiber, uint32_t kinds, const char* why) {
  const auto [home, is_new] = homes::mark_bound(fiber, kinds);
  if (is_new) {
    stats::count_binding(why);
    interrupt(fiber, kGoHome);
  }
  if (home != nullptr && &fiber == current_fiber()) go_home();
  return home;
}

bool bind_to_copy_of_caller(Fiber& fiber, uint32_t kinds, long unshared) {
  if (this_fiber().is_bound()) go_home();
  if (!homes::bind_to_copy(fiber, kinds, unshared)) return false;
  stats::count_binding(unshared != 0 ? "clone" : "inherited");
  return true;
}

void go_home() {
  WEFT_ASSERT(this_fiber().home() != nullptr, "a fiber with no home goes home");
  if (this_machine().role() != Role::home) leave_machine(Departure::go_home);
}

void leave_home() {
  if (this_machine().role() == Role::home && !this_fiber().is_bound()) {
    leave_machine(Departure::submit);
  }
}

}  // namespace weft
