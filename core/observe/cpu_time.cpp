#include "core/observe/cpu_time.h"

#include <algorithm>

namespace weft {
namespace {

Nanos take_uncharged(Machine& machine) { return machine.cpu_account.claim(cpu_time_of(machine)); }

Nanos read_clock_of(const Machine& machine, int kind) {
  timespec time{};
  read_clock_in_kernel(CpuClock{machine.tid(), kind}.id(), &time);
  return to_nanos(time);
}

Nanos charge(Machine& machine, Fiber& fiber, Nanos time) {
  // Short charges add up to a look too, for a fiber that keeps reading its clock.
  const Nanos before = fiber.cpu_time.load(relaxed);
  constexpr Nanos kStep = tuning::kTick / 2;
  if (before / kStep == (before + time) / kStep) return fiber.cpu_time += time;
  const Nanos sampled = read_clock_of(machine, CpuClock::kThreadProfiling) -
                        read_clock_of(machine, CpuClock::kThreadVirtual);
  if (const Nanos share = machine.cpu_account.claim_system_time(
          sampled, ((before + time) / kStep - before / kStep) * kStep)) {
    SideArea& side = fiber.side();
    std::atomic_ref(side.system_time).store(system_time_of(fiber) + share, relaxed);
    std::atomic_ref(side.system_time_is_of).store(fiber.id(), release);
  }
  return fiber.cpu_time += time;
}

void charge_at_next_switch(const Machine& machine) {
  if (Processor* processor = machine.processor()) processor->chores.add(kChargeCpuTime);
}

}  // namespace

Nanos cpu_time_of(const Machine& machine) {
  return read_clock_of(machine, CpuClock::kThreadScheduler);
}

Nanos system_time_of(const Fiber& fiber) {
  SideArea& side = fiber.side();
  const bool is_own = std::atomic_ref(side.system_time_is_of).load(acquire) == fiber.id();
  return is_own ? std::min(std::atomic_ref(side.system_time).load(relaxed), fiber.cpu_time.load())
                : 0;
}

Nanos charge_cpu_time(Machine& machine, Fiber* fiber) {
  const Nanos time = take_uncharged(machine);
  if (fiber != nullptr) charge(machine, *fiber, time);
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
  return charge(*machine, fiber, time);
}

bool has_barely_run() {
  const Processor* processor = this_machine().processor();
  return processor != nullptr && !processor->chores.charge_cpu_time() &&
         this_fiber().cpu_time.load(relaxed) == 0;
}

}  // namespace weft
