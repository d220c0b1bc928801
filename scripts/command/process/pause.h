// Holds a process still for a scope, in a way that it cannot notice.
//
// A stop interrupts a system call, and could cut a write short or restart a timeout. So a thread
// that is asleep in one of the program's calls is left alone; its fiber's registers are in memory
// anyway. If it wakes meanwhile, the dump is less exact, and the program is none the worse.
#pragma once

#include <sys/user.h>

#include <map>
#include <optional>

#include "scripts/command/process/tracee.h"

namespace weft::command {

class Pause {
 public:
  // `call_return` is the rip of the threads to leave alone.
  Pause(const Tracee& tracee, uint64_t call_return);
  ~Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;

  // Those of the kernel thread with this thread pointer, or else with this tid, if it has stopped.
  // The first is out of date if the program has moved it; the second, in another pid namespace.
  [[nodiscard]] std::optional<user_regs_struct> registers_of(uint64_t thread_pointer,
                                                             pid_t tid) const;

 private:
  struct Stopped {
    user_regs_struct registers{};
    int signal = 0;  // that it was about to receive
  };

  // False if it has neither stopped nor ended yet.
  bool collect(pid_t thread);

  std::map<pid_t, Stopped> stopped_;
};

}  // namespace weft::command
