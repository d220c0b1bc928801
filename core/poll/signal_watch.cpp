#include "core/poll/signal_watch.h"

#include <poll.h>
#include <sys/signalfd.h>

#include "core/model/above.h"
#include "core/threads/sysmon_mailbox.h"

namespace weft::signal_watch {
namespace {

alignas(64) constinit std::atomic<bool> look_requested{false};
constinit std::atomic<bool> signalfd_is_stale{false};
constinit std::atomic<bool> first_thread_watches{false};

Duty duty_of_watcher() {
  const bool is_stale = signalfd_is_stale.load();
  return {.waits_for_signalfd = !is_stale, .looks_after_a_tick = is_stale};
}

enum class Outcome : uint8_t { nothing, signals, refused };

// The kernel refuses a poll of more descriptors than RLIMIT_NOFILE.
Outcome sleep_in_poll() {
  const Duty duty = duty_of_watcher();
  own::wait_for_vacate();
  const own::Pinned fds;
  std::array<pollfd, 2> set{};
  auto& [wake_up, signals] = set;
  wake_up = {fds[Own::wake_first_thread], POLLIN, 0};
  signals = {duty.waits_for_signalfd ? fds[Own::signals] : -1, POLLIN, 0};
  timespec tick = to_timespec(tuning::kTick);
  if (sys::call(SYS_ppoll, set.data(), set.size(), duty.looks_after_a_tick ? &tick : nullptr,
                nullptr, 0) == -EINVAL) {
    return Outcome::refused;
  }
  if (wake_up.revents != 0) own::drain(wake_up.fd);
  return signals.revents != 0 || duty.looks_after_a_tick ? Outcome::signals : Outcome::nothing;
}

}  // namespace

bool open() {
  const uint64_t none = 0;
  return own::adopt(Own::signals,
                    sys::call(SYS_signalfd4, -1, &none, sizeof none, SFD_CLOEXEC | SFD_NONBLOCK)) &&
         own::open_eventfd(Own::wake_first_thread);
}

void choose(uint64_t set) {
  sys::call(SYS_signalfd4, own::Pinned()[Own::signals], &set, sizeof set, 0);
}

void look_soon() {
  look_requested.store(true);
  sysmon::wake();
}

void look_at_every_tick() {
  signalfd_is_stale.store(true);
  sysmon::wake();
  own::post(Own::wake_first_thread);
}

void watch_until_woken(Machine& first_thread) {
  first_thread_watches.store(true);
  Outcome outcome = Outcome::nothing;
  while (outcome != Outcome::refused && first_thread.sleeper.may_poll()) {
    outcome = sleep_in_poll();
    if (outcome != Outcome::signals) continue;
    const solo::Player player;
    above::signals_arrived();
  }
  first_thread_watches.store(false);
  sysmon::wake();
  if (outcome == Outcome::refused) first_thread.sleeper.sleep();
}

Duty duty_of_sysmon() { return first_thread_watches.load() ? Duty{} : duty_of_watcher(); }

bool take_request() { return look_requested.exchange(false); }

}  // namespace weft::signal_watch
