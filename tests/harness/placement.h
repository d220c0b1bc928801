// Where a test expects the threads of a preloaded run to be. A program passes just as well with
// every fiber bound, or with weft standing aside, so each test says which it means.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "tests/harness/stats.h"

namespace weft::test {

using Causes = std::set<std::string>;

struct Placement {
  enum class Processes { none, first, children, both };

  // Judges the stats of a run's first process and of its descendants. A process that has called
  // exec has only the stats of its last program.
  [[nodiscard]] bool fits(const Stats& first, const std::vector<Stats>& children) const;

  // Those that start threads. Of the children, one is enough; a child without threads is dormant.
  Processes in = Processes::first;
  Causes bound{};            // the keys of `bound_because`, of all the processes together
  Causes perhaps_bound{};    // keys that may or may not be there as well
  std::string aside{};       // if not empty, they stand aside, with this in their reason
  std::string given_back{};  // likewise: fibers have run, and weft has then given the threads back
  std::string withdrawn{};   // likewise: weft has gone dormant again, and may be active once more
  bool may_withdraw = false;
  bool some_given_back = false;  // at least one child, for any reason; the others are active
};

// The process is active, fibers other than main have run, and none was bound.
inline const Placement kOnPs{};
inline const Placement kDormant{.in = Placement::Processes::none};

inline Placement bound_for(const Causes& causes) { return {.bound = causes}; }
inline Placement given_back_for(const std::string& reason, const Causes& causes = {}) {
  return {.bound = causes, .given_back = reason};
}
inline Placement aside_for(const std::string& reason) { return {.aside = reason}; }

}  // namespace weft::test
