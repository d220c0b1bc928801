#include "core/monitor/helpers.h"

#include "core/sched/idle.h"
#include "core/threads/homes.h"
#include "core/threads/machines.h"
#include "core/threads/sysmon_mailbox.h"

namespace weft::helpers {
namespace {

// sysmon goes last, as a fiber may be waiting for it while it holds the lock of the spare homes.
void end_all_but(Machine* successor) {
  machines.set_dismissing_helpers(true);
  spin_until([] {
    idle::wake_all();
    homes::end_spares();
    return !machines.any_alive([](const Machine& machine) {
      return machine.role() == Role::worker ||
             (machine.role() == Role::home && machine.mailbox.is_dismissed());
    });
  });
  sysmon::hand_over_to(successor);
  machines.set_dismissing_helpers(false);
  if (successor != nullptr) sysmon::wake();  // it may have failed to start a worker meanwhile
  machines.wait_until_ended_ones_are_gone();
}

}  // namespace

void end() {
  end_all_but(nullptr);
  machines.trim();
}

bool renew(long unshared) {
  Machine* successor = machines.start(Role::monitor, unshared);
  if (successor == nullptr) return false;
  end_all_but(successor);
  return true;
}

}  // namespace weft::helpers
