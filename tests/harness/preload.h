// Runs a command with the library preloaded into it. Criterion has threads of its own, so the
// library never goes into a runner.
#pragma once

#include <array>

#include <span>
#include "tests/harness/placement.h"

#include "tests/harness/process.h"
#include "tests/harness/stats.h"

namespace weft::test {

// Those of $TESTED_PROCS, with spaces between them, or else 1, 2 and 8. One P exposes any call that
// blocks it, two race for real, and eight linger and hand fibers to each other.
std::span<const int> proc_counts();

struct Preload {
  int procs = 2;  // 0 leaves it to the library
  bool strict = true;
  Words environment{};  // wins over the above, and over LD_PRELOAD and WEFT_STATS
  int limit_seconds = Command{}.limit_seconds;
};

// What a user gets who sets nothing.
inline const Preload kDefaultSettings{.procs = 0, .strict = false};

struct PreloadedOutcome : Outcome {
  Stats stats;                  // of the first process
  std::vector<Stats> children;  // of those descendants that wrote any

  [[nodiscard]] bool ran(const Placement& expected) const { return expected.fits(stats, children); }
  [[nodiscard]] std::string report() const;
};

// The library under test: $TESTED_LIBRARY, or else that of the build.
std::string library_path();

PreloadedOutcome run_preloaded(const Words& arguments, const Preload& preload = {});

}  // namespace weft::test
