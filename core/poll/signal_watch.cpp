#include "core/poll/signal_watch.h"

#include <poll.h>
#include <sys/signalfd.h>

#include "core/model/above.h"
#include "core/threads/sysmon_mailbox.h"

namespace weft::signal_watch {
namespace {

alignas(64) constinit std::atomic<bool> look_requested{false};
constinit std::atomic<bool> first_thread_watches{false};

// True if signals have come.
bool sleep_in_poll() {
  own::wait_for_vacate();
  const own::Pinned fds;
  std::array<pollfd, 2> set{
      {{fds[Own::wake_first_thread], POLLIN, 0}, {fds[Own::signals], POLLIN, 0}}};
  const auto& [wake_up, signals] = set;
  own::wait_for_any(set, kNever);
  if (wake_up.revents != 0) own::drain(wake_up.fd);
  return signals.revents != 0;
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
