// One run of a stress program, and the verdict on it. The quick tests and the long run share these.
#pragma once

#include "tests/harness/cases.h"
#include "tests/harness/preload.h"

namespace weft::test {

// A case of one of the programs, each of which is made from the folder of that name.
struct Trial {
  std::string folder;
  std::string name;
  Words parameters{};
  int limit_seconds = 100;  // a storm's watchdog comes first

  [[nodiscard]] Outcome natively() const;
  [[nodiscard]] PreloadedOutcome preloaded(Preload preload) const;
  [[nodiscard]] Placement declared_placement() const;
};

Words cases_in(const std::string& folder);
std::string assignment(const std::string& name, long value);
Preload under_chaos(int procs, long seed);

// A verdict is empty for a pass. Otherwise it says what went wrong and how to run that again.
using Verdict = std::string;

Verdict run_storm(const std::string& name, long seed, long milliseconds, const Preload& preload);
// `expected` is what the same trial did natively.
Verdict compare_with(const Outcome& expected, const Trial& property, const Preload& preload);
Verdict run_leak_check(const std::string& name, long count, const Preload& preload);

}  // namespace weft::test
