// Runs a command to its end and collects what it did.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace weft::test {

using Words = std::vector<std::string>;

struct Command {
  Words arguments;          // the first is looked up in PATH
  Words environment{};      // NAME=VALUE, added to ours less LD_PRELOAD and WEFT_*; the last wins
  std::string directory{};  // a scratch folder if empty
  int limit_seconds = 60;   // only ends a hang; keep it below the suite's .timeout
};

struct Outcome {
  pid_t pid = 0;
  int status = 0;  // as a shell gives it: the exit code, or 128 plus the signal
  bool timed_out = false;
  std::string output;
  std::string errors;
  std::string command_line;  // to paste into a shell

  // It exited with 0, and printed "ok" and nothing else.
  [[nodiscard]] bool ok() const { return status == 0 && output == "ok\n" && errors.empty(); }
  // All of the above, for a failed assertion.
  [[nodiscard]] std::string report() const;
};

// The command starts with default signals, core files off, /dev/null as input and no
// other descriptors. It has its own process group, of which nothing is left afterwards.
Outcome run(const Command& command);

Words lines_of(const std::string& text);

inline bool contains(const std::string& text, const std::string& part) {
  return text.contains(part);
}

}  // namespace weft::test
