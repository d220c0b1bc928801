#include "tests/harness/placement.h"

#include <algorithm>

#include "tests/harness/process.h"

namespace weft::test {

namespace {

bool is_dormant(const Stats& stats) {
  return stats.state == "dormant" && stats["fibers_started"] == 0;
}

// Activation by itself makes one fiber, of main. Only a bound fiber runs without a switch on a P.
bool ran_fibers(const Stats& stats) {
  return stats["fibers_started"] > 1 && (stats["switches"] > 0 || stats["bound_fibers"] > 0);
}

bool was_given_back(const Stats& stats) { return stats.state == "given_back"; }

bool stood_aside(const Stats& stats, const std::string& reason) {
  return stats.state == "aside" && contains(stats.reason, reason) && stats["fibers_started"] == 0;
}

}  // namespace

bool Placement::fits(const Stats& first, const std::vector<Stats>& children) const {
  Causes seen;
  const auto has_threads_in_place = [&](const Stats& stats) {
    if (!aside.empty()) return stood_aside(stats, aside);
    for (const auto& [cause, count] : stats.bound_because) {
      if (!perhaps_bound.contains(cause)) seen.insert(cause);
    }
    const bool has_withdrawn = !stats.dormant_because.empty();
    if (!may_withdraw &&
        (has_withdrawn == withdrawn.empty() || !contains(stats.dormant_because, withdrawn)))
      return false;
    if (!given_back.empty() || (some_given_back && was_given_back(stats)))
      return was_given_back(stats) && contains(stats.reason, given_back) && ran_fibers(stats);
    return (stats.state == "active" || (stats.state == "dormant" && has_withdrawn)) &&
           ran_fibers(stats);
  };
  const bool in_first = in == Processes::first || in == Processes::both;
  const bool in_children = in == Processes::children || in == Processes::both;
  if (!(in_first ? has_threads_in_place(first) : is_dormant(first))) return false;
  for (const Stats& child : children) {
    if (!is_dormant(child) && !has_threads_in_place(child)) return false;
  }
  if (some_given_back && std::ranges::none_of(children, was_given_back)) return false;
  return in_children != std::ranges::all_of(children, is_dormant) && seen == bound;
}

}  // namespace weft::test
