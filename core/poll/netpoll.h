// The one place where idle Ms sleep: an edge-triggered epoll set that holds the program's
// descriptors, the timers' alarm, pending signals, and an eventfd for waking a sleeper.
//
// The kernel lets one caller at a time take events from a set. So with many Ps the descriptors are
// spread over several, by their numbers. No set belongs to anyone: a sleeper watches them all.
// Rejected: nesting them in one set, whose lock every event would take.
#pragma once

#include <poll.h>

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
// As many as the Ps need, unless descriptors are scarce. Before any of the program's is watched.
void open_more_sets();

// Registers or updates `fd`, edge-triggered. Returns 0 or minus an errno.
long watch(int fd, uint32_t events, Watcher& watcher);
void unwatch(int fd);

// The same for input on one of weft's own. False if the kernel refuses.
bool watch_own(Own which, Watcher& watcher);
void unwatch_own(Own which);

enum class Look : uint8_t {
  at_one_set,  // the next in turn, for an M that will soon look again
  at_all_sets,
  until_ready,
};

// Collects the fibers that events and due timers wake. True if it has taken a wake_poller(), which
// was meant for another M unless this poll blocks.
bool poll(Machine& machine, Look look, List<Fiber>& woken);

// Fills in an entry for each set, to sleep on them with `fds` pinned. Returns those entries.
std::span<pollfd> list_sets(const own::Pinned& fds, std::span<pollfd, kMostEpolls> room);

// Ends one blocking poll, now or later.
inline void wake_poller() { own::post(Own::wake_poller); }

}  // namespace weft::netpoll
