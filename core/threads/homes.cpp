#include "core/threads/homes.h"

#include "core/base/cpu_mask.h"
#include "core/model/above.h"
#include "core/threads/fence.h"
#include "core/threads/machines.h"
#include "core/threads/sysmon_mailbox.h"

namespace weft::homes {
namespace {

// Guards the spares, and every change of a live fiber's binding. While it is held, a fiber that
// has a home cannot finish ending, so its record cannot pass to another.
constinit SpinLock<Rank::homes> lock;
constinit List<Machine> spares;
constinit List<Machine> reserved;

void dismiss_all(List<Machine>& homes) {
  while (Machine* home = homes.pop_front()) {
    home->mailbox.set_dismissed(true);
    home->sleeper.wake();
  }
}

void give(Machine* home, Fiber& fiber) {
  if (home != nullptr) home->mailbox.set_owner(&fiber);
  fiber.binding.replace_home(home);
}

Machine* take_spare() {
  lock.assert_held();
  Machine* home = spares.pop_front();
  if (home == nullptr) return nullptr;
  home->thread.remove_kernel_state(~0U);
  if (CpuMask::of(sysmon::tid()).give_to(home->tid())) {
    home->mailbox.set_dismissed(false);
    return home;
  }
  home->sleeper.wake();
  return nullptr;
}

// A caller at home has state of its own, which the new thread must not inherit.
Machine* start_clean_home() {
  if (Machine* home = reserved.pop_front()) return home;
  if (Machine* spare = take_spare()) return spare;
  if (this_machine().role() != Role::home) return machines.start(Role::home);
  Machine* home = nullptr;
  sysmon::run([](void* result) { *static_cast<Machine**>(result) = machines.start(Role::home); },
              &home);
  return home;
}

void end_home(Fiber& fiber) {
  lock.assert_held();
  if (Machine* home = fiber.binding.replace_home(nullptr)) {
    home->mailbox.set_owner(nullptr);
    home->mailbox.set_dismissed(true);
    home->sleeper.wake();
  }
}

Machine* give_home(Fiber& fiber) {
  const int32_t id = fiber.record.id(std::memory_order_seq_cst);
  if (id == 0) return nullptr;
  Machine* home = start_clean_home();
  give(home, fiber);
  if (&fiber == current_fiber()) return home;
  // An ending fiber clears its id and then looks for a home. We have done the opposite, and fence
  // for both.
  fence_all_threads();
  if (fiber.record.id(std::memory_order_seq_cst) == id) return home;
  end_home(fiber);
  return nullptr;
}

Machine* ensure_locked(Fiber& fiber, uint32_t kinds) {
  lock.assert_held();
  Machine* home = fiber.home() != nullptr ? fiber.home() : give_home(fiber);
  if (home != nullptr) home->thread.add_kernel_state(kinds);
  return home;
}

// Null unless the fiber has a home with all of these kinds.
Machine* home_with(const Fiber& fiber, uint32_t kinds) {
  Machine* home = fiber.home();
  return home != nullptr && (home->thread.kernel_state() & kinds) == kinds ? home : nullptr;
}

}  // namespace

Machine* ensure(Fiber& fiber, uint32_t kinds) {
  if (Machine* home = home_with(fiber, kinds)) return home;
  const Locked locked(lock);
  return ensure_locked(fiber, kinds);
}

Bound mark_bound(Fiber& fiber, uint32_t kinds) {
  if (Machine* home = home_with(fiber, kinds); home != nullptr && fiber.is_bound()) return {home};
  const Locked locked(lock);
  Machine* home = ensure_locked(fiber, kinds);
  return {home, home != nullptr && fiber.binding.bind()};
}

bool mark_unbound(Fiber& fiber, uint32_t restored, uint32_t harmless) {
  WEFT_ASSERT(fiber.home() == &this_machine(), "a fiber is unbound away from home");
  const Locked locked(lock);
  KernelThread& thread = fiber.home()->thread;
  thread.remove_kernel_state(restored);
  if ((thread.kernel_state() & ~harmless) != 0) return false;
  fiber.binding.forget_binding();
  return true;
}

bool bind_to_copy(Fiber& fiber, uint32_t kinds, long unshared) {
  Machine* home = machines.start(Role::home, unshared);
  if (home == nullptr) return false;
  home->thread.add_kernel_state(kinds);
  give(home, fiber);
  fiber.binding.bind();
  return true;
}

bool reserve(uint32_t count) {
  struct Order {
    uint32_t missing;
    List<Machine> homes{};
  } order{count};
  const auto start_homes = [](void* argument) {
    auto& [missing, homes] = *static_cast<Order*>(argument);
    for (Machine* home = nullptr; missing != 0 && (home = machines.start(Role::home)) != nullptr;
         --missing) {
      homes.push_back(*home);
    }
  };
  if (count != 0) sysmon::run(start_homes, &order);
  const Locked locked(lock);
  order.missing == 0 ? void(reserved = order.homes) : dismiss_all(order.homes);
  return order.missing == 0;
}

void end_reserve() {
  const Locked locked(lock);
  dismiss_all(reserved);
}

void end_spares() {
  const Locked locked(lock);
  dismiss_all(spares);
}

void deliver(Fiber& fiber) {
  Machine& home = *fiber.home();
  home.mailbox.deliver(fiber);
  home.sleeper.wake();
}

void dismiss(Fiber& fiber) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (fiber.home() == nullptr) [[likely]] {
    return;
  }
  const Locked locked(lock);
  end_home(fiber);
}

bool serves_again(Machine& home) {
  {
    const Locked locked(lock);
    if (home.tid() == fibers.pid() || machines.is_dismissing_helpers() ||
        !above::can_serve_again(home.thread.kernel_state())) {
      return false;
    }
    spares.push_front(home);
  }
  return wait_as_spare(home, spares, lock, now() + tuning::kSpareLifetime, [] { return true; });
}

}  // namespace weft::homes
