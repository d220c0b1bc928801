#include "core/observe/cpu_time.h"

#include <algorithm>

namespace weft {
namespace {

Nanos take_uncharged(Machine& machine) { return machine.cpu_account.claim(cpu_time_of(machine)); }

void charge_at_next_switch(const Machine& machine) {
  if (Processor* processor = machine.processor()) processor->chores.add(kChargeCpuTime);
}

}  // namespace

Nanos cpu_time_of(const Machine& machine) {
  timespec time{};
  read_clock_in_kernel(CpuClock{machine.tid(), CpuClock::kThreadScheduler}.id(), &time);
  return to_nanos(time);
}

Nanos charge_cpu_time(Machine& machine, Fiber* fiber) {
  const Nanos time = take_uncharged(machine);
  if (fiber != nullptr) fiber->cpu_time += time;
  return time;
}

void begin_exact_turn(Machine& machine) {
  charge_cpu_time(machine, machine.running.departed());
  machine.cpu_account.take_switch();
  charge_at_next_switch(machine);
}

Nanos cpu_time_of(Fiber& fiber) {
  Machine* machine = machine_running(fiber);
  if (machine == nullptr) return fiber.cpu_time.load();
  // After a switch, up to a tick of the uncharged time is other fibers'.
  const bool shared = machine->cpu_account.take_switch() && !fiber.is_bound();
  const Nanos time = std::max<Nanos>(take_uncharged(*machine) - (shared ? tuning::kTick : 0), 0);
  if (&fiber == current_fiber()) {
    fiber.exact_turns.renew();
    charge_at_next_switch(*machine);
  }
  return fiber.cpu_time += time;
}

bool has_barely_run() {
  const Processor* processor = this_machine().processor();
  return processor != nullptr && !processor->chores.charge_cpu_time() &&
         this_fiber().cpu_time.load(relaxed) == 0;
}

}  // namespace weft
