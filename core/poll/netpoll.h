// The one place where idle Ms sleep: an edge-triggered epoll set that holds the program's
// descriptors, the timers' alarm, pending signals, and a bell for waking a sleeper.
#pragma once

#include "core/model/machine.h"

namespace weft::netpoll {

// Whatever is registered for a descriptor. Its memory must stay valid for good, as a registration
// can outlive close() and deliver stale events.
struct Watcher {
  // Runs on any M, maybe with no P. Passes the fibers that should look again to notify().
  void (*on_events)(Watcher& watcher, uint32_t events, List<Fiber>& woken) = nullptr;
};

// False, with nothing left open, if the kernel refuses.
bool open();
void close();

// Registers or updates `fd`, edge-triggered. Returns 0 or minus an errno.
long watch(int fd, uint32_t events, Watcher& watcher);
void unwatch(int fd);

// Collects the fibers that events and due timers wake.
void poll(Machine& machine, bool block, List<Fiber>& woken);
// Counts polls, so that an M can tell whether another is already looking.
uint32_t poll_count();

// Ends one blocking poll, now or later.
void ring();

// Makes the alarm go off no later than `due`.
void set_alarm(Nanos due);
void clear_alarm();
Nanos alarm_time();

// The pending signals that cause hooks.signals_arrived.
void watch_signals(uint64_t set);

}  // namespace weft::netpoll
