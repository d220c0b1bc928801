// Noticing the signals that wait in the kernel, through weft's signalfd. Whoever notices one calls
// above::signals_arrived().
//
// The netpoller has the signalfd, so that a signal is seen before the data that was sent after it.
// But nobody polls while every P is busy, so one more thread, the watcher, waits for it. That is
// the process's first thread while it is idle, since only it can see what another process aims at
// the main thread. Otherwise it is sysmon.
//
// The kernel wakes both at every signal to any thread, also at each fault, trap and kick, which
// more than doubles the cost of those. So while they come in a storm, nobody waits for the
// signalfd, and the watcher looks at it once a tick.
#pragma once

#include "core/model/machine.h"
#include "core/resources/own_descriptors.h"

namespace weft::signal_watch {

// False if the kernel refuses.
bool open();

// The signals to notice.
void choose(uint64_t set);

// Has sysmon look once. Safe in a signal handler.
void look_soon();

// For weft's signal handler, at each signal.
void count_signal();

// The watcher's part in one sleep.
class Vigil {
 public:
  Vigil(const own::Pinned& fds, bool is_watcher);

  // What to poll for, and until when at most.
  [[nodiscard]] pollfd entry() const { return {until_ == kNever ? fd_ : -1, POLLIN, 0}; }
  [[nodiscard]] Nanos until() const { return until_; }
  // Afterwards, with that entry as the poll has left it.
  [[nodiscard]] bool has_signals(pollfd entry) const;

 private:
  int fd_;
  Nanos until_ = kNever;
};

// The first thread's sleep. Returns once it is woken.
void watch_until_woken(Machine& first_thread);

// Whether sysmon must wait for the signalfd in its next sleep.
bool falls_to_sysmon();
// For sysmon. True once after each look_soon().
bool take_request();

}  // namespace weft::signal_watch
