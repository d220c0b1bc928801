#include "core/threads/kick.h"

#include <csignal>

#include "core/sched/blocking.h"
#include "core/sched/park.h"

namespace weft {

void send_kick(const Machine& machine) {
  sys::call(SYS_tgkill, fibers.pid(), machine.tid.load(relaxed), SIGURG);
}

void kick(Machine& machine) {
  if ((machine.status.fetch_or(kKicked) & kKicked) == 0) send_kick(machine);
}

bool kick(Machine& machine, const Fiber& fiber, bool also_in_call) {
  uint64_t status = machine.status.load();
  do {
    if (machine.fiber.load() != &fiber) return false;
    if ((status & kKicked) != 0 || ((status & kInCall) != 0 && !also_in_call)) return true;
  } while (!machine.status.compare_exchange_strong(status, status | kKicked));
  send_kick(machine);
  return true;
}

KicksHeldOff::KicksHeldOff() {
  spin_until([] { return (this_machine().status.fetch_or(kKicked) & kKicked) == 0; });
}

KicksHeldOff::~KicksHeldOff() {
  this_machine().status.fetch_and(~kKicked);
  roster::run_due_errand(this_machine());
}

// The fiber is parked, and we wake it; or it is on an M, and we kick that; or it is yet to be
// switched in, and will read the bits. The fence stands in for one in the switch.
void interrupt(Fiber& fiber, uint32_t bits) {
  fiber.attend_to(bits);
  if (&fiber == current_fiber()) return;
  if (notify(fiber)) return make_runnable(fiber);
  const auto kick_its_machine = [&] {
    Machine* machine = fiber.machine.load();
    return machine != nullptr && kick(*machine, fiber, (bits & kSignal) != 0);
  };
  if (kick_its_machine()) return;
  fence_all_threads();
  kick_its_machine();
}

}  // namespace weft
