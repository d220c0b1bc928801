// A user at a shell, in an empty folder, with `weft` and the test programs in PATH.
#pragma once

#include <criterion/criterion.h>

#include <string>

#include "tests/harness/expect.h"
#include "tests/harness/files.h"
#include "tests/harness/process.h"

namespace weft::test {

inline constexpr int kOwnError = 125;

class Session {
 public:
  // Runs a bash script, in which $BUILT and $CHECKOUT name those folders.
  [[nodiscard]] Outcome shell(const std::string& script, int limit_seconds = 100) const;

  // Expects the script to end with `status` and to have printed exactly `output`.
  void expect_output(const std::string& script, const std::string& output, int status = 0) const;

  // Expects the script to end with `status`, with each of `parts` in one of its outputs.
  void expect_mentions(const std::string& script, const Words& parts, int status = 0) const;

  // Expects nothing but one line of weft's on standard error, which holds `cause`.
  void expect_error(const std::string& script, const std::string& cause,
                    int status = kOwnError) const;

  [[nodiscard]] std::string read(const std::string& name) const {
    return read_file(folder_ / name);
  }

 private:
  ScratchFolder folder_;
};

}  // namespace weft::test
