// The one place where idle Ms sleep: an edge-triggered epoll set that holds the program's
// descriptors, the timers' alarm, pending signals, and an eventfd for waking a sleeper.
#pragma once

#include "core/model/machine.h"

namespace weft::netpoll {

// Whatever is registered for a descriptor. Its memory must stay valid for good, as a registration
// can outlive close() and deliver stale events.
struct Watcher {
  // Runs on any M, maybe with no P. Passes the fibers that should look again to notify().
  void (*on_events)(Watcher& watcher, uint32_t events, List<Fiber>& woken) = nullptr;
};

// False if the kernel refuses.
bool open();

// Registers or updates `fd`, edge-triggered. Returns 0 or minus an errno.
long watch(int fd, uint32_t events, Watcher& watcher);
void unwatch(int fd);

// Collects the fibers that events and due timers wake. True if it has taken a wake_poller(), which
// was meant for another M unless this poll blocks.
bool poll(Machine& machine, bool block, List<Fiber>& woken);

// Ends one blocking poll, now or later.
inline void wake_poller() { own::post(Own::wake_poller); }

}  // namespace weft::netpoll
