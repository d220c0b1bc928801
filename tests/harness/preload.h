// Runs a command with the library preloaded into it. Criterion has threads of its own, so the
// library never goes into a runner.
#pragma once

#include <array>

#include "tests/harness/process.h"
#include "tests/harness/stats.h"

namespace weft::test {

// One P exposes any call that blocks it, two race for real, and eight outnumber most machines'
// cores.
inline constexpr std::array kProcCounts{1, 2, 8};

struct Preload {
  int procs = 2;  // 0 leaves it to the library
  bool strict = true;
  Words environment{};  // wins over the above, and over LD_PRELOAD and WEFT_STATS
  int limit_seconds = Command{}.limit_seconds;
};

struct PreloadedOutcome : Outcome {
  Stats stats;  // of the first process, not of its children

  [[nodiscard]] bool ran_on_fibers() const {
    return stats.state == "active" && stats["fibers_started"] > 0;
  }
  [[nodiscard]] std::string report() const { return Outcome::report() + "\nstats: " + stats.text; }
};

std::string library_path();

PreloadedOutcome run_preloaded(const Words& arguments, const Preload& preload = {});

}  // namespace weft::test
