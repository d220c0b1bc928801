// A line on standard error that says how far the work has come.
#pragma once

#include <unistd.h>

#include <iostream>
#include <optional>
#include <string>

namespace weft::command {

// On a terminal each step replaces the last. In a log each step has its line, up to about twenty.
class Progress {
 public:
  // If the number of steps is not known, a log gets a line whenever the count has doubled.
  explicit Progress(std::optional<long> steps) : steps_(steps) {}
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void step(const std::string& what) {
    clear();
    if (on_terminal_ || (steps_ ? done_ % (*steps_ / 20 + 1) : done_ & (done_ + 1)) == 0) {
      std::cerr << '[' << done_ + 1 << (steps_ ? '/' + std::to_string(*steps_) : "") << "] " << what
                << (on_terminal_ ? "" : "\n");
    }
    ++done_;
  }

  // Call before printing anything else.
  void clear() const {
    if (on_terminal_) std::cerr << "\r\033[K";
  }

 private:
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  std::optional<long> steps_;
  long done_ = 0;
};

}  // namespace weft::command
