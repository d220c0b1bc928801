#include "core/observe/cpu_time.h"

#include <algorithm>

#include "core/monitor/round.h"

namespace weft {
namespace {

constexpr uint8_t kExactBursts = 16;  // each costs two system calls

// Claims the time that the M has used and nobody has been charged for.
Nanos take_uncharged(Machine& machine) {
  const Nanos used = cpu_time_of(machine);
  Nanos charged = machine.cpu_time_charged.load(relaxed);
  while (used > charged && !machine.cpu_time_charged.compare_exchange_weak(charged, used)) {
  }
  return std::max<Nanos>(used - charged, 0);
}

void charge_at_next_switch(const Machine& machine) {
  if (machine.processor != nullptr) machine.processor->epoch = 0;
}

}  // namespace

Nanos cpu_time_of(const Machine& machine) {
  constexpr int kThreadSchedulerClock = 6;
  timespec time{};
  read_clock_in_kernel(~machine.tid.load(relaxed) * 8 + kThreadSchedulerClock, &time);
  return to_nanos(time);
}

void charge_cpu_time(Machine& machine, Fiber* fiber) {
  const Nanos time = take_uncharged(machine);
  if (fiber != nullptr) fiber->cpu_time += time;
}

void begin_exact_burst(Machine& machine, Fiber& fiber) {
  --fiber.exact_bursts;
  charge_cpu_time(machine, machine.departed);
  machine.switched_since_charge.store(false, relaxed);
  charge_at_next_switch(machine);
}

Nanos cpu_time_of(Fiber& fiber) {
  Machine* machine = fiber.machine.load(acquire);
  if (machine == nullptr || machine->fiber.load(acquire) != &fiber) return fiber.cpu_time.load();
  // After a switch, up to a tick of the uncharged time is other fibers'.
  const bool shared = machine->switched_since_charge.exchange(false) && !fiber.bound.load(relaxed);
  const Nanos time = std::max<Nanos>(take_uncharged(*machine) - (shared ? Patrol::kTick : 0), 0);
  if (&fiber == current_fiber()) {
    fiber.exact_bursts = kExactBursts;
    charge_at_next_switch(*machine);
  }
  return fiber.cpu_time += time;
}

}  // namespace weft
