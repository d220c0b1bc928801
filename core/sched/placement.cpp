#include "core/sched/placement.h"

#include "core/observe/cpu_time.h"
#include "core/observe/trace.h"
#include "core/sched/idle.h"
#include "core/sched/places.h"
#include "core/sched/switch.h"

namespace weft {
namespace {

bool place(Machine& machine, Fiber& fiber) {
  if (!places::begin_stay(machine, fiber)) return false;
  if (Processor* processor = machine.let_go_of_processor()) {
    trace::placed(*processor);
    idle::release_processor(*processor);
    idle::cover();
  }
  return true;
}

}  // namespace

void reconsider_place(Fiber& fiber, Sight sight) {
  Machine& machine = this_machine();
  const bool is_preempted = fiber.take(kPreempt);
  const bool was_placed = machine.is_placed();
  if (is_preempted && !was_placed) {
    fiber.slice.adapt(sight);
    if (fiber.slice.is_short()) {
      fiber.habits.forget_evidence();
    } else if (charge_cpu_time(machine, &fiber) >= tuning::kTick) {  // or the kernel took the core
      places::add_evidence(fiber, Cause::computing);
    }
  }
  fiber.take(kReconsider);
  if (machine.role() != Role::worker || (!was_placed && place(machine, fiber))) return;
  if (is_preempted) return preempt();
  if (!was_placed) return;
  // Only on the Ps can a spinner give way to the fiber that it waits for.
  fiber.slice.adapt(sight);
  if (sight != Sight::work || places::stay_is_over(machine)) return_to_processors();
}

bool spare_from_samples() {
  Machine& machine = this_machine();
  return machine.is_placed() && machine.stay.is_sampled.exchange(false);
}

}  // namespace weft
