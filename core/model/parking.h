// The park protocol. Whoever moves a fiber out of `parked` must make it runnable.
//   fiber:  check the condition; switch away; then its successor turns awake into parked
//   waker:  make the condition true; turn parked into awake, or else awake into notified
// A successor that finds `notified` makes the fiber runnable itself. So a wake is never lost, a
// fiber is never queued before its context is saved, and every wait loops on its condition.
#pragma once

#include "core/base/clock.h"
#include "core/model/solo.h"
#include "core/model/wait_reason.h"

namespace weft {

enum class ParkState : uint32_t {
  awake,
  notified,
  parked,
  asleep_in_kernel,  // the fiber keeps its M, which sleeps on this word
};

class Parking {
 public:
  // Ends the fiber's current or next park. True if the caller must now make it runnable.
  // Safe under a lock and in a signal handler.
  [[nodiscard]] bool notify() {
    const ParkState before = notify_quietly();
    if (before == ParkState::asleep_in_kernel) [[unlikely]] {
      wake_word_sleepers(word(), 1);
    }
    return before == ParkState::parked;
  }

  // The same, but returns the state before. After `asleep_in_kernel`, the caller must wake word().
  [[nodiscard]] ParkState notify_quietly() {
    ParkState seen = ParkState::parked;
    while (!state_.compare_exchange_strong(
               seen, seen == ParkState::awake ? ParkState::notified : ParkState::awake) &&
           seen != ParkState::notified) {
    }
    return seen;
  }

  // For a signal handler on the fiber's own M, which may be asleep and so no solo player. Only
  // another notify can undo this one, and that has the same effect.
  void notify_from_handler() {
    ParkState seen = ParkState::asleep_in_kernel;
    while (!state_.compare_exchange_from_outside(
        seen, seen == ParkState::asleep_in_kernel ? ParkState::awake : ParkState::notified)) {
    }
  }

  // For the fiber's successor, once its context is saved. False if it was notified meanwhile.
  [[nodiscard]] bool commit(MachineBase& here) { return move_from_awake(here, ParkState::parked); }

  // Around a sleep in the kernel for as long as word() holds `asleep_in_kernel`. Each returns false
  // if the fiber has been notified; after the first, it must then not sleep.
  [[nodiscard]] bool begin_kernel_sleep() {
    return move_from_awake(*this_anchor().machine_base(), ParkState::asleep_in_kernel);
  }
  bool end_kernel_sleep() {
    return state_.exchange(ParkState::awake) == ParkState::asleep_in_kernel;
  }
  [[nodiscard]] uint32_t* word() { return reinterpret_cast<uint32_t*>(&state_); }

  // For anyone.
  [[nodiscard]] ParkState state() const { return state_.load(relaxed); }
  [[nodiscard]] bool is_asleep() const { return state() >= ParkState::parked; }

  // For dumps and traces. `object` is what it waits for.
  void describe(WaitReason reason, const void* object) {
    reason_ = reason;
    object_ = object;
  }
  [[nodiscard]] WaitReason reason() const { return reason_; }

  // Such a wait must be woken when the wall clock is set. The fiber says so before it reads the
  // clock, and sysmon asks after the clock has changed.
  void begin_wall_clock_wait() { on_wall_clock_.store(true); }
  void end_wall_clock_wait() { on_wall_clock_.store(false, relaxed); }
  [[nodiscard]] bool on_wall_clock() const { return on_wall_clock_.load(); }

 private:
  template <class>
  friend struct Layout;

  bool move_from_awake(MachineBase& here, ParkState to) {
    ParkState awake = ParkState::awake;
    if (state_.compare_exchange_on(here, awake, to)) [[likely]] {
      return true;
    }
    state_.store(ParkState::awake);
    return false;
  }

  const void* object_ = nullptr;
  solo::Atomic<ParkState> state_{ParkState::awake};
  WaitReason reason_ = WaitReason::none;
  std::atomic<bool> on_wall_clock_{false};
};

}  // namespace weft
