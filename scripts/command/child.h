// Starts processes and waits for them.
//
// From the first Child on, the signals that would end this process are blocked, and are taken only
// while it waits. There they become an exception, so that destructors end the children and remove
// the scratch folders before main() dies by the same signal.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "scripts/command/files.h"
#include "scripts/command/quoting.h"

namespace weft::command {

using Clock = std::chrono::steady_clock;
using Environment = std::map<std::string, std::string>;  // added to our own

struct Interrupted {
  int signal;
  bool to_group;  // the terminal sent it to our whole process group
};

struct Launch {
  Words command;
  Environment environment{};
  // If set, the child appends both of its outputs to this file, reads /dev/null and has its own
  // process group. Otherwise it shares all of these with us.
  fs::path output{};
  bool on_one_core = false;
  // If set, the child stays a copy of this program and runs this in place of a command. It returns
  // the exit status.
  std::function<int()> task{};
};

// How a process ended.
struct Ending {
  int code = 0;
  int signal = 0;
  double peak_bytes = 0;  // resident in it, or in the largest of those that it waited for

  [[nodiscard]] bool ok() const { return code == 0 && signal == 0; }
  // Such as "exited with status 3" or "was killed by SIGSEGV".
  [[nodiscard]] std::string describe() const;
};

// The child is killed if this process dies.
class Child {
 public:
  explicit Child(const Launch& launch);

  [[nodiscard]] pid_t pid() const { return pid_; }
  // As of the last wait for any child.
  [[nodiscard]] std::optional<Ending> ending() const;
  // Empty if it still runs at the deadline. May throw Interrupted.
  [[nodiscard]] std::optional<Ending> wait_until(Clock::time_point deadline) const;
  [[nodiscard]] std::optional<Ending> wait_for(Clock::duration limit) const {
    return wait_until(Clock::now() + limit);
  }

 private:
  pid_t pid_;
};

// Sleeps, and reaps the children that end meanwhile. May throw Interrupted.
void pause_for(Clock::duration length);

// The same, until some child has changed its state since the last wait.
void pause_for_any_child();

// Replaces this process. Throws a Failure with the shell's status if it cannot.
[[noreturn]] void exec(const Words& command, const Environment& environment);

[[noreturn]] void die_by(int signal);

}  // namespace weft::command
