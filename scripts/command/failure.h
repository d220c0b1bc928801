// How the command tells its user that something is wrong.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace weft::command {

// Exit statuses. The last three are those of env(1) and the shell.
inline constexpr int kCommandFailed = 1;
inline constexpr int kOwnError = 125;
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;

// main() prints the message as one line and exits with the status. Text from the user goes into a
// message through quote().
struct Failure : std::runtime_error {
  explicit Failure(const std::string& message, int exit_status = kOwnError)
      : std::runtime_error(message), status(exit_status) {}

  static Failure from_errno(const std::string& action) {
    return Failure(action + ": " + std::strerror(errno));
  }

  int status;
};

inline void note(const std::string& message) {
  std::fputs(fmt::format("weft: {}\n", message).c_str(), stderr);
}

}  // namespace weft::command
