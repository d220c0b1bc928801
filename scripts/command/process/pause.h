// Holds a process, or some of its threads, still for a scope, in a way that it cannot notice.
//
// A stop interrupts a system call, and could cut a write short or restart a timeout. So a thread
// that is in one of the program's calls is left alone; its fiber's registers are in memory
// anyway. If it returns meanwhile, the dump is less exact, and the program is none the worse.
#pragma once

#include <sys/user.h>

#include <csignal>
#include <functional>
#include <map>

#include "scripts/command/process/attached.h"
#include "scripts/command/process/registers.h"

namespace weft::command {

class Pause {
 public:
  explicit Pause(Attached& process);
  ~Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;

  // The addresses of Ms' records, by their threads.
  using Machines = std::map<pid_t, uint64_t>;

  // Stops those that are in no call. Each is stopped only for its own `visit`, and so waits for no
  // other that is short of a core.
  static void visit_each(Attached& process, Machines machines,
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
