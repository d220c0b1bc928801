// Holds a process, or some of its threads, still for a scope, in a way that it cannot notice.
//
// A stop interrupts a system call, and could cut a write short or restart a timeout. So a thread
// that is asleep in one of the program's calls is left alone; its fiber's registers are in memory
// anyway. If it wakes meanwhile, the dump is less exact, and the program is none the worse.
#pragma once

#include <sys/user.h>

#include <csignal>
#include <functional>
#include <map>

#include "scripts/command/process/registers.h"
#include "scripts/command/process/tracee.h"

namespace weft::command {

class Pause {
 public:
  // `call_return` is the rip of the threads to leave alone.
  Pause(const Tracee& tracee, uint64_t call_return);
  ~Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;

  // Asks these threads to stop, each right after `may_stop` has allowed it. Each is held only for
  // its own `visit`, and so waits for no other that is short of a core.
  static void visit_each(const Tracee& tracee, std::vector<pid_t> threads,
                         const std::function<bool(pid_t)>& may_stop,
                         const std::function<void(pid_t, const Registers&)>& visit);

  // Of the threads that have stopped.
  [[nodiscard]] const std::map<pid_t, user_regs_struct>& registers() const { return registers_; }

 private:
  Pause();

  // False if it has neither stopped nor ended yet.
  bool collect(pid_t thread);
  void release();

  sigset_t mask_before_{};
  std::map<pid_t, user_regs_struct> registers_;
  std::map<pid_t, int> signals_;  // that they were about to receive
};

}  // namespace weft::command
