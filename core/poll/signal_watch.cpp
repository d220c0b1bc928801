#include "core/poll/signal_watch.h"

#include <poll.h>
#include <sys/signalfd.h>

#include "core/model/above.h"
#include "core/poll/netpoll.h"
#include "core/threads/sysmon_mailbox.h"

namespace weft::signal_watch {
namespace {

alignas(64) constinit std::atomic<bool> look_requested{false};
constinit std::atomic<bool> first_thread_watches{false};

// Only hints, so an update may be lost.
struct alignas(64) Storm {
  std::atomic<uint32_t> signals{0};
  std::atomic<Nanos> counted_at{0};  // when that was last a multiple of kSignalsOfStorm
  std::atomic<Nanos> until{0};
  std::atomic<bool> has_left_netpoller{false};
};
constinit Storm storm;

constinit netpoll::Watcher in_netpoller;

// True if signals have come.
bool sleep_in_poll() {
  own::wait_for_vacate();
  const own::Pinned fds;
  const Vigil vigil(fds, true);
  std::array<pollfd, 2> set{{{fds[Own::wake_first_thread], POLLIN, 0}, vigil.entry()}};
  const auto& [wake_up, signals] = set;
  own::wait_for_any(set, vigil.until());
  if (wake_up.revents != 0) own::drain(wake_up.fd);
  return vigil.has_signals(signals);
}

}  // namespace

bool open() {
  const uint64_t none = 0;
  in_netpoller = {[](netpoll::Watcher&, uint32_t, List<Fiber>&) { above::signals_arrived(); }};
  return own::adopt(Own::signals,
                    sys::call(SYS_signalfd4, -1, &none, sizeof none, SFD_CLOEXEC | SFD_NONBLOCK)) &&
         own::open_eventfd(Own::wake_first_thread) &&
         netpoll::watch_own(Own::signals, in_netpoller);
}

void choose(uint64_t set) {
  sys::call(SYS_signalfd4, own::Pinned()[Own::signals], &set, sizeof set, 0);
}

void look_soon() {
  look_requested.store(true);
  sysmon::wake();
}

// The vDSO may fall back on a system call, which a handler could not trap.
void count_signal() {
  if (storm.signals.fetch_add(1, relaxed) % tuning::kSignalsOfStorm != 0) return;
  timespec reading{};
  read_clock_in_kernel(CLOCK_MONOTONIC, &reading);
  const Nanos time = to_nanos(reading);
  if (time - storm.counted_at.exchange(time, relaxed) > tuning::kReviewPeriod) return;
  if (storm.until.exchange(time + tuning::kReviewPeriod) > time) return;
  falls_to_sysmon() ? sysmon::wake() : own::post(Own::wake_first_thread);
}

Vigil::Vigil(const own::Pinned& fds, bool is_watcher) : fd_(is_watcher ? fds[Own::signals] : -1) {
  if (!is_watcher) return;
  const Nanos time = now();
  const bool is_storm = time < storm.until.load();
  if (is_storm) until_ = time + tuning::kTick;
  if (storm.has_left_netpoller.exchange(is_storm) == is_storm) return;
  if (is_storm) {
    netpoll::unwatch_own(Own::signals);
  } else {
    netpoll::watch_own(Own::signals, in_netpoller);
  }
}

bool Vigil::has_signals(pollfd entry) const {
  if (until_ != kNever) {
    entry.fd = fd_;
    own::wait_for_any({&entry, 1}, 0);
  }
  return entry.revents != 0;
}

void watch_until_woken(Machine& first_thread) {
  first_thread_watches.store(true);
  while (first_thread.sleeper.may_poll()) {
    if (!sleep_in_poll()) continue;
    const solo::Player player;
    above::signals_arrived();
  }
  first_thread_watches.store(false);
  sysmon::wake();
}

bool falls_to_sysmon() { return !first_thread_watches.load(); }

bool take_request() { return look_requested.exchange(false); }

}  // namespace weft::signal_watch
