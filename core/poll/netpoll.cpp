#include "core/poll/netpoll.h"

#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include <cerrno>
#include <memory>
#include <optional>

#include "core/model/above.h"
#include "core/resources/own_descriptors.h"
#include "core/sched/idle.h"

namespace weft::netpoll {
namespace {

struct State {
  alignas(64) std::atomic<Nanos> alarm{kNever};  // written under alarm_lock
  SpinLock alarm_lock;
  alignas(64) std::atomic<uint32_t> polls{0};
};
constinit State state;

// Neither the bell nor the alarm is ever read: each write and each expiry is an edge of its own.
constinit Watcher bell;
constinit Watcher alarm{[](Watcher&, uint32_t, List<Fiber>& woken) { fire_timers(woken); }};
constinit Watcher signals{[](Watcher&, uint32_t, List<Fiber>&) { hooks.signals_arrived(); }};

bool open_watched(Own which, long fd, Watcher& watcher) {
  return own::adopt(which, fd) && watch(own::Pinned()[which], EPOLLIN, watcher) == 0;
}

}  // namespace

bool open() {
  std::construct_at(&state);
  const uint64_t none = 0;
  constexpr int kFlags = EFD_CLOEXEC | EFD_NONBLOCK;  // the same bits for all three
  return own::adopt(Own::epoll, sys::call(SYS_epoll_create1, EPOLL_CLOEXEC)) &&
         open_watched(Own::bell, sys::call(SYS_eventfd2, 0, kFlags), bell) &&
         open_watched(Own::alarm, sys::call(SYS_timerfd_create, CLOCK_MONOTONIC, kFlags), alarm) &&
         open_watched(Own::signals, sys::call(SYS_signalfd4, -1, &none, sizeof none, kFlags),
                      signals);
}

void close() { own::close_all(); }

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

void poll(Machine& machine, bool block, List<Fiber>& woken) {
  if (block) own::wait_for_vacate();
  state.polls.store(state.polls.load(relaxed) + 1, relaxed);
  const long count = sys::call(SYS_epoll_wait, own::Pinned()[Own::epoll], machine.events.data(),
                               machine.events.size(), block ? -1 : 0);
  std::optional<solo::Player> player;
  if (count > 0 && machine.processor == nullptr) player.emplace();
  for (long i = 0; i < count; ++i) {
    auto& watcher = *static_cast<Watcher*>(machine.events[i].data.ptr);
    if (&watcher != &bell) {
      watcher.on_events(watcher, machine.events[i].events, woken);
    } else if (!block) {
      idle::pass_bell_on();
    }
  }
}

uint32_t poll_count() { return state.polls.load(relaxed); }

void ring() {
  const uint64_t one = 1;
  sys::call(SYS_write, own::Pinned()[Own::bell], &one, sizeof one);
}

void set_alarm(Nanos due) {
  if (due >= state.alarm.load()) return;
  const Locked locked(state.alarm_lock);
  if (due >= state.alarm.load(relaxed)) return;
  state.alarm.store(due);
  const itimerspec setting{.it_interval = {}, .it_value = to_timespec(due > 0 ? due : 1)};
  sys::call(SYS_timerfd_settime, own::Pinned()[Own::alarm], TFD_TIMER_ABSTIME, &setting, nullptr);
}

void clear_alarm() {
  const Locked locked(state.alarm_lock);
  state.alarm.store(kNever);
}

Nanos alarm_time() { return state.alarm.load(relaxed); }

void watch_signals(uint64_t set) {
  sys::call(SYS_signalfd4, own::Pinned()[Own::signals], &set, sizeof set, 0);
}

}  // namespace weft::netpoll
