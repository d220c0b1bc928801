// weft's own descriptors. They sit high, are closed on exec, and move if the program wants their
// number.
#pragma once

#include <poll.h>
#include <atomic>
#include <cstdint>
#include <ctime>
#include <span>
#include <utility>
#include "core/base/clock.h"

namespace weft {

// A close-on-exec copy of `fd` with a high number, above the soft limit if it has to be.
// Returns the number, or minus an errno.
long duplicate_high(int fd);

inline constexpr uint8_t kMostEpolls = 16;

enum class Own : uint8_t {
  // Eventfds, for those who sleep in a poll of the others.
  wake_poller,
  wake_sysmon,
  wake_first_thread,

  alarm,
  sysmon_alarm,
  signals,
  held_kick,
  signal_edges,
  memory,
  clock_steps,
  cpu_quota,
  trace,
  leaving,  // the old number of one that is being moved, which stays hidden until it is closed

  epoll,  // the first of the netpoller's sets
  count = epoll + kMostEpolls,
};

inline Own nth_epoll(size_t index) {
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the later sets have no names
  return static_cast<Own>(std::to_underlying(Own::epoll) + index);
}

namespace own {

// Takes over what a system call returned, and closes any that it had before. False if that was an
// error.
bool adopt(Own which, long fd);
bool open_eventfd(Own which);
bool open_timerfd(Own which, clockid_t clock);
// False if a low limit has left it one of the numbers that programs commonly use.
bool is_out_of_the_way(Own which);
// Nobody else may be using it.
void close(Own which);

// For a forked child, for a withdrawal, and for an activation that has failed.
void close_all();

// A write, at the file's position for a negative offset. It is counted in MachineBase::own_writes.
long write(int fd, const void* data, size_t size, long offset = -1);

// Makes an eventfd readable. Safe in a signal handler.
void post(Own which);
// Reads the count of an eventfd or timerfd whose number is pinned.
void drain(int fd);

// Sleeps until one of these pinned descriptors is readable, or until that time. May return early.
void wait_for_any(std::span<pollfd> set, Nanos until);

// Keeps the numbers from changing meaning, for a scope.
class Pinned {
 public:
  Pinned();
  ~Pinned();
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;

  int operator[](Own which) const;

 private:
  std::atomic<uint32_t>* count_ = nullptr;
};

// The lowest of weft's numbers that is at least `fd`, or -1.
int first_from(unsigned fd);
bool contains(int fd);

// Moves weft's descriptor away from this number, which stays open for the caller to overwrite.
// Returns 0 or minus an errno.
long vacate(int fd);

// For a program that has run out of descriptors. These speak of its soft limit.
bool any_below_limit();
bool has_two_free_from(unsigned lowest);  // as many as a pipe takes
// False if the hard limit leaves no room there.
bool move_beyond_limit();

// For a poller, before it blocks. epoll wakes the latest sleeper, so one that went straight back
// could take every wake-up from another that vacate() is waiting for.
void wait_for_vacate();

}  // namespace own
}  // namespace weft
