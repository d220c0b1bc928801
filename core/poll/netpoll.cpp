#include "core/poll/netpoll.h"

#include <optional>

#include "core/model/above.h"
#include "core/poll/alarm.h"
#include "core/poll/signal_watch.h"

namespace weft::netpoll {
namespace {

// Neither the eventfd nor the alarm is read here: each write and each expiry is an edge of its own.
constinit Watcher wake_up;
constinit Watcher timers;
constinit Watcher signals;

bool watch_own(Own which, Watcher& watcher) {
  return watch(own::Pinned()[which], EPOLLIN, watcher) == 0;
}

}  // namespace

bool open() {
  timers = {[](Watcher&, uint32_t, List<Fiber>& woken) { alarm::fire_timers(woken); }};
  signals = {[](Watcher&, uint32_t, List<Fiber>&) { above::signals_arrived(); }};
  return own::adopt(Own::epoll, sys::call(SYS_epoll_create1, EPOLL_CLOEXEC)) &&
         own::open_eventfd(Own::wake_poller) && watch_own(Own::wake_poller, wake_up) &&
         alarm::open() && watch_own(Own::alarm, timers) && signal_watch::open() &&
         watch_own(Own::signals, signals);
}

long watch(int fd, uint32_t events, Watcher& watcher) {
  const own::Pinned fds;
  const epoll_event event{events | EPOLLET, {.ptr = &watcher}};
  const long result = sys::call(SYS_epoll_ctl, fds[Own::epoll], EPOLL_CTL_ADD, fd, &event);
  if (result != -EEXIST) return result;
  return sys::call(SYS_epoll_ctl, fds[Own::epoll], EPOLL_CTL_MOD, fd, &event);
}

void unwatch(int fd) {
  sys::call(SYS_epoll_ctl, own::Pinned()[Own::epoll], EPOLL_CTL_DEL, fd, nullptr);
}

bool poll(Machine& machine, bool block, List<Fiber>& woken) {
  ranks::assert_none_held();
  if (block) own::wait_for_vacate();

  auto& events = machine.polled_events;
  const long count = sys::call(SYS_epoll_wait, own::Pinned()[Own::epoll], events.data(),
                               events.size(), block ? -1 : 0);
  std::optional<solo::Player> player;
  if (count > 0 && machine.processor() == nullptr) player.emplace();
  bool took_wake_up = false;
  for (long i = 0; i < count; ++i) {
    auto& watcher = *static_cast<Watcher*>(events[i].data.ptr);
    if (&watcher == &wake_up) {
      took_wake_up = true;
    } else {
      watcher.on_events(watcher, events[i].events, woken);
    }
  }
  return took_wake_up;
}

}  // namespace weft::netpoll
