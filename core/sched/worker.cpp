#include "core/sched/worker.h"

#include "core/config/settings.h"

#include "core/model/above.h"
#include "core/poll/signal_watch.h"
#include "core/sched/idle.h"
#include "core/sched/places.h"
#include "core/sched/queues.h"
#include "core/sched/steal.h"
#include "core/sched/steal_ledger.h"
#include "core/sched/switch.h"
#include "core/threads/homes.h"
#include "core/threads/machines.h"

namespace weft {
namespace {

constexpr uint32_t kOddsOfChaos = 32;  // that it places a fiber, at each turn

// Gives up the M's P if it has one, and returns with a P and a fiber.
Fiber& wait_for_work(Machine& machine) {
  if (Processor* processor = machine.processor()) steal_ledger::judge_split(*processor);
  idle::run_dry(machine);
  for (;;) {
    Fiber* fiber = machine.idle.is_searching() ? search(machine) : nullptr;

    if (fiber == nullptr) {
      List<Fiber> woken;
      idle::rest(machine, woken);
      fiber = start_on(machine, woken);
    }
    if (fiber != nullptr) {
      idle::found_work(machine);
      return *fiber;
    }
  }
}

}  // namespace

void run_worker(Machine& machine) {
  for (;;) {
    Fiber* fiber = machine.processor() != nullptr ? take_next(machine) : nullptr;
    if (fiber != nullptr) sysmon::notice_activity();
    if (fiber == nullptr) fiber = &wait_for_work(machine);
    if (settings.chaos >= 0 && machine.random.below(kOddsOfChaos) == 0) {
      places::add_evidence(*fiber, Cause::chaos);
    }
    run_fiber(machine, *fiber);
  }
}

void run_home(Machine& machine) {
  for (;;) {
    if (machine.mailbox.is_dismissed()) {
      if (!homes::serves_again(machine)) machines.retire(machine);
    } else if (Fiber* fiber = machine.mailbox.take_arrival()) {
      const solo::Player player;
      run_fiber(machine, *fiber);
    } else if (machine.mailbox.take_request_to_look()) {
      const solo::Player player;
      above::look_at_own_home(machine);
    } else if (machine.tid() == fibers.pid()) {
      signal_watch::watch_until_woken(machine);
    } else {
      machine.sleeper.sleep();
    }
  }
}

}  // namespace weft
