// weft's own descriptors. They sit high, are closed on exec, and move if the program wants their
// number.
#pragma once

#include <atomic>
#include <cstdint>

namespace weft {

// A close-on-exec copy of `fd` with a high number, above the soft limit if it has to be.
// Returns the number, or minus an errno.
long duplicate_high(int fd);

enum class Own : uint8_t { epoll, bell, alarm, signals, monitor_bell, clock_steps, trace, count };

namespace own {

// Takes over what a system call returned. False if that was an error.
bool adopt(Own which, long fd);
void close_all();

// Keeps the numbers from changing meaning, for a scope.
class Pinned {
 public:
  Pinned();
  ~Pinned();
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;

  int operator[](Own which) const;

 private:
  uint32_t side_ = 0;
};

// The lowest of weft's numbers that is at least `fd`, or -1.
int first_from(unsigned fd);
bool contains(int fd);

// Moves weft's descriptor away from this number, which stays open for the caller to overwrite.
// Returns 0 or minus an errno.
long vacate(int fd);

// For a poller, before it blocks. The bell wakes the latest sleeper, so one that went straight back
// could take every ring from another that vacate() is waiting for.
void wait_for_vacate();

}  // namespace own
}  // namespace weft
