#include "core/poll/netpoll.h"

#include <optional>

#include "core/base/hash.h"
#include "core/poll/alarm.h"

namespace weft::netpoll {
namespace {

// Neither the eventfd nor the alarm is read here: each write and each expiry is an edge of its own.
constinit Watcher wake_up;
constinit Watcher timers;

constinit uint32_t set_count = 0;  // fixed at activation

Own set_for(int fd) { return nth_epoll((scramble(fd) >> 32) * set_count >> 32); }

long watch_in(Own set, int fd, uint32_t events, Watcher& watcher) {
  const own::Pinned fds;
  const epoll_event event{events | EPOLLET, {.ptr = &watcher}};
  const long result = sys::call(SYS_epoll_ctl, fds[set], EPOLL_CTL_ADD, fd, &event);
  if (result != -EEXIST) return result;
  return sys::call(SYS_epoll_ctl, fds[set], EPOLL_CTL_MOD, fd, &event);
}

bool open_set() {
  if (!own::adopt(nth_epoll(set_count), sys::call(SYS_epoll_create1, EPOLL_CLOEXEC))) return false;
  ++set_count;
  return true;
}

bool take_events(Machine& machine, size_t set, int timeout, List<Fiber>& woken) {
  auto& events = machine.polled_events;
  const long count = sys::call(SYS_epoll_wait, own::Pinned()[nth_epoll(set)], events.data(),
                               events.size(), timeout);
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

// Returns a bit for each set that has events.
[[gnu::noinline]] uint32_t sleep_on_all_sets() {
  const own::Pinned fds;
  std::array<pollfd, kMostEpolls> room;
  const std::span<pollfd> sets = list_sets(fds, room);
  own::wait_for_any(sets, kNever);
  uint32_t ready = 0;
  for (size_t set = 0; set < sets.size(); ++set) ready |= sets[set].revents != 0 ? 1U << set : 0;
  return ready;
}

}  // namespace

bool watch_own(Own which, Watcher& watcher) {
  return watch_in(Own::epoll, own::Pinned()[which], EPOLLIN, watcher) == 0;
}

void unwatch_own(Own which) {
  const own::Pinned fds;
  sys::call(SYS_epoll_ctl, fds[Own::epoll], EPOLL_CTL_DEL, fds[which], nullptr);
}

bool open() {
  timers = {[](Watcher&, uint32_t, List<Fiber>& woken) { alarm::fire_timers(woken); }};
  return open_set() && own::open_eventfd(Own::wake_poller) &&
         watch_own(Own::wake_poller, wake_up) && alarm::open() && watch_own(Own::alarm, timers);
}

void open_more_sets() {
  while (set_count * tuning::kProcessorsPerEpoll < processors.configured() &&
         set_count < kMostEpolls && open_set()) {
    if (own::is_out_of_the_way(nth_epoll(set_count - 1))) continue;
    return own::close(nth_epoll(--set_count));
  }
}

long watch(int fd, uint32_t events, Watcher& watcher) {
  return watch_in(set_for(fd), fd, events, watcher);
}

void unwatch(int fd) {
  sys::call(SYS_epoll_ctl, own::Pinned()[set_for(fd)], EPOLL_CTL_DEL, fd, nullptr);
}

bool poll(Machine& machine, Look look, List<Fiber>& woken) {
  ranks::assert_none_held();
  if (look == Look::until_ready) own::wait_for_vacate();
  if (set_count == 1) return take_events(machine, 0, look == Look::until_ready ? -1 : 0, woken);
  if (look == Look::at_one_set) return take_events(machine, ++machine.polls % set_count, 0, woken);
  const uint32_t ready = look == Look::until_ready ? sleep_on_all_sets() : ~0U;
  bool took_wake_up = false;
  for (size_t set = 0; set < set_count; ++set) {
    if ((ready >> set & 1) != 0) took_wake_up |= take_events(machine, set, 0, woken);
  }
  return took_wake_up;
}

std::span<pollfd> list_sets(const own::Pinned& fds, std::span<pollfd, kMostEpolls> room) {
  for (size_t set = 0; set < set_count; ++set) room[set] = {fds[nth_epoll(set)], POLLIN, 0};
  return room.first(set_count);
}

}  // namespace weft::netpoll
