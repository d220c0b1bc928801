#include "tests/harness/preload.h"

#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <sstream>
#include <tuple>

#include "tests/harness/files.h"

namespace weft::test {

namespace {

// A child that is killed as it ends can leave an empty file.
std::vector<Stats> stats_of_others(const ScratchFolder& folder, const std::string& first) {
  std::vector<Stats> others;
  for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
    if (file.path().filename() == first) continue;
    Stats stats = Stats::read(file.path());
    if (!stats.text.empty()) others.push_back(std::move(stats));
  }
  return others;
}

}  // namespace

std::string PreloadedOutcome::report() const {
  std::string text = Outcome::report() + "\nstats: " + stats.text;
  // Of children that are placed alike, one is enough.
  std::set<std::tuple<std::string, std::string, Counts>> shown;
  for (const Stats& child : children) {
    if (shown.emplace(child.state, child.reason, child.bound_because).second) {
      text += "a child's stats: " + child.text;
    }
  }
  return text;
}

std::span<const int> proc_counts() {
  static const std::vector<int> kCounts = [] {
    const char* chosen = std::getenv("TESTED_PROCS");
    std::istringstream words(chosen != nullptr && *chosen != '\0' ? chosen : "1 2 8");
    std::vector<int> counts(std::istream_iterator<int>(words), {});
    if (!words.eof() || counts.empty()) throw std::invalid_argument("TESTED_PROCS takes numbers");
    return counts;
  }();
  return kCounts;
}

std::string library_path() {
  const char* chosen = std::getenv("TESTED_LIBRARY");
  if (chosen == nullptr || *chosen == '\0') return built("libweft.so");
  return std::filesystem::absolute(chosen);  // commands run in folders of their own
}

PreloadedOutcome run_preloaded(const Words& arguments, const Preload& preload) {
  const ScratchFolder folder;
  Words environment{"LD_PRELOAD=" + library_path(), "WEFT_STATS=" + folder / "%p"};
  if (preload.strict) environment.emplace_back("WEFT_STRICT=1");
  if (preload.procs != 0) environment.push_back("WEFT_PROCS=" + std::to_string(preload.procs));
  environment.insert(environment.end(), preload.environment.begin(), preload.environment.end());
  const Outcome outcome = run(
      {.arguments = arguments, .environment = environment, .limit_seconds = preload.limit_seconds});
  const std::string first = std::to_string(outcome.pid);
  return {outcome, Stats::read(folder / first), stats_of_others(folder, first)};
}

}  // namespace weft::test
