#include "core/sched/home.h"

#include "core/monitor/sysmon.h"
#include "core/observe/stats.h"
#include "core/sched/blocking.h"
#include "core/sched/switch.h"
#include "core/threads/kick.h"

namespace weft {
namespace {

constinit SpinLock building;

constinit List<Machine> spares;  // under that lock

Machine* take_spare() {
  Machine* home = spares.pop_front();
  if (home == nullptr) return nullptr;
  home->dismissed.store(false);
  home->only_pinned = false;
  std::array<uint64_t, 128> cpus;
  const long size = sys::call(SYS_sched_getaffinity, sysmon::tid(), sizeof cpus, cpus.data());
  if (size > 0 && sys::call(SYS_sched_setaffinity, home->tid.load(), size, cpus.data()) == 0) {
    return home;
  }
  home->dismissed.store(true);
  home->ring();
  return nullptr;
}

// True if the home has been given to another fiber.
bool serves_again(Machine& machine) {
  {
    const Locked locked(building);
    if (!machine.only_pinned || machine.has_children || machine.tid == fibers.pid()) return false;
    spares.push_front(machine);
  }
  return machine.wait_as_spare(spares, building, now() + kSpareLifetime, [] { return true; });
}

// A bound caller has state of its own, which the new thread must not inherit.
Machine* start_clean_home() {
  if (Machine* spare = take_spare()) return spare;
  if (this_machine().role != Role::home) return roster::start(Role::home);
  Machine* home = nullptr;
  sysmon::run([](void* result) { *static_cast<Machine**>(result) = roster::start(Role::home); },
              &home);
  return home;
}

// Needs the lock.
void end_home(Fiber& fiber) {
  if (Machine* home = fiber.home.exchange(nullptr)) {
    home->dismissed.store(true, release);
    home->ring();
  }
}

}  // namespace

void reset_homes() {
  building.unlock();
  spares = {};
}

Machine* ensure_home(Fiber& fiber) {
  if (Machine* home = fiber.home.load(acquire)) return home;
  const Locked locked(building);
  const int32_t id = fiber.id.load();
  if (id == 0 || fiber.home.load() != nullptr) return fiber.home.load();
  Machine* home = id == fibers.pid() ? sysmon::vacate_first_thread() : start_clean_home();
  fiber.home.store(home);
  if (&fiber == current_fiber()) return home;
  // An ending fiber clears its id and then reads `home`; we do the opposite, and fence for both.
  fence_all_threads();
  if (fiber.id.load() == id) return home;
  end_home(fiber);
  return nullptr;
}

bool bind_to_copy_of_caller(Fiber& fiber) {
  go_home();
  Machine* home = roster::start(Role::home);
  if (home == nullptr) return false;
  fiber.home.store(home);
  fiber.bindings.store(1);
  fiber.bound.store(true);
  stats::count_binding("inherited");
  return true;
}

Machine* bind(Fiber& fiber, const char* why, Heredity heredity) {
  Machine* home = ensure_home(fiber);
  if (home == nullptr) return nullptr;
  bool was_bound = false;
  {
    // Another fiber may be ending, and its record about to be reused.
    const Locked locked(building);
    if (fiber.home.load() != home) return nullptr;
    if (heredity != Heredity::own && fiber.bindings.load(relaxed) < 2) ++fiber.bindings;
    was_bound = fiber.bound.exchange(true);
    home->only_pinned = heredity == Heredity::pinning && (home->only_pinned || !was_bound);
  }
  if (!was_bound) {
    stats::count_binding(why);
    interrupt(fiber, kGoHome);
  }
  if (&fiber == current_fiber()) go_home();
  return home;
}

void go_home() {
  if (this_machine().role != Role::home) leave_machine(Fate::go_home);
}

void leave_home() {
  if (this_machine().role == Role::home && !this_fiber().bound.load()) leave_machine(Fate::submit);
}

void deliver_home(Fiber& fiber) {
  Machine& home = *fiber.home.load(acquire);
  home.arrived.store(&fiber, release);
  home.ring();
}

void dismiss_home(Fiber& fiber) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (fiber.home.load(relaxed) == nullptr) [[likely]] {
    return;
  }
  const Locked locked(building);
  end_home(fiber);
}

void run_home(Machine& machine) {
  while (!machine.dismissed.load(acquire) || serves_again(machine)) {
    if (Fiber* fiber = machine.arrived.exchange(nullptr)) {
      const solo::Player player;
      run_fiber(machine, *fiber);
    } else {
      machine.sleep();
    }
  }
  roster::retire(machine);
}

}  // namespace weft
