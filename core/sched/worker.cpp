#include "core/sched/worker.h"

#include "core/config/settings.h"

#include "core/model/above.h"
#include "core/poll/signal_watch.h"
#include "core/sched/idle.h"
#include "core/sched/lingerers.h"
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

// Returns with a fiber and a P, which may be another.
Fiber& wait_for_work(Machine& machine) {
  if (Processor* processor = machine.processor()) {
    steal_ledger::judge_gift(machine);
    const Nanos length =
        idle::may_linger() && !steal_ledger::is_in_debt() ? lingerers::patience() : 0;
    if (Fiber* fiber = length != 0 ? linger(machine, length) : nullptr) {
      sysmon::notice_activity();
      return *fiber;
    }
    steal_ledger::judge_split(*processor, length);
  }
  idle::run_dry(machine);
  for (;;) {
    Fiber* fiber = machine.idle.is_searching() ? search(machine) : nullptr;

    if (fiber == nullptr) {
      List<Fiber> woken;
      if (Fiber* assigned = idle::rest(machine, woken)) {
        // With few Ps, it has only taken over from a worker on another core.
        if (processors.are_many()) steal_ledger::note_gift(machine, tuning::kWakeUpCost);
        return *assigned;
      }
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
    if (fiber != nullptr && idle::move_to_free_core(machine, *fiber)) continue;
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
