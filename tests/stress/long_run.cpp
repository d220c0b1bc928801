// `make stress`: cycles through the storms and the properties under chaos, with new seeds and each
// number of Ps, and with the default settings, which chaos would override. Then it looks for leaks.
// It stops at the first failure.
#include <chrono>
#include <iostream>
#include <random>

#include "tests/stress/trials.h"

namespace weft::test {
namespace {

constexpr long kStormMilliseconds = 3000;
constexpr int kSeedsPerProperty = 3;

void require(const Verdict& verdict) {
  if (verdict.empty()) return;
  std::cout << "\nFAILED. The first line below repeats the run; a race may need several tries.\n"
            << verdict << '\n';
  exit(1);
}

void run_cycle(long seed, const Preload& preload) {
  for (const std::string& name : cases_in("storms")) {
    require(run_storm(name, seed, kStormMilliseconds, preload));
  }
  for (const std::string& name : cases_in("properties")) {
    for (int index = 0; index < kSeedsPerProperty; ++index) {
      const Trial property{
          "properties", name, {assignment("SEED", seed * kSeedsPerProperty + index)}};
      require(compare_with(property.natively(), property, preload));
    }
  }
}

void cycle_for(std::chrono::minutes duration, long seed) {
  using Clock = std::chrono::steady_clock;
  for (const auto end = Clock::now() + duration; Clock::now() < end; ++seed) {
    const size_t index = seed % (proc_counts().size() + 1);
    const int procs = index < proc_counts().size() ? proc_counts()[index] : 0;
    std::cout << "storms and properties, seed " << seed << ", "
              << (procs != 0 ? std::to_string(procs) + " Ps" : "default settings") << '\n'
              << std::flush;
    run_cycle(seed, procs != 0 ? under_chaos(procs, seed) : Preload{.procs = 0});
  }
}

void look_for_leaks(const std::string& name, long count) {
  std::cout << "leaks over " << count << ' ' << name << '\n' << std::flush;
  require(run_leak_check(name, count, {}));
}

long number_in(const std::string& text) {
  if (!text.empty() && text.size() < 16 &&
      text.find_first_not_of("0123456789") == std::string::npos) {
    return std::stol(text);
  }
  std::cerr << "long_run: not a whole number: " << text << '\n';
  exit(2);
}

}  // namespace
}  // namespace weft::test

int main(int argc, char** argv) {
  using namespace weft::test;
  if (argc != 4 && argc != 5) {
    std::cerr << "usage: long_run MINUTES THREADS CONNECTIONS [FIRST_SEED]\n";
    return 2;
  }
  const long threads = number_in(argv[2]);
  const long connections = number_in(argv[3]);
  cycle_for(std::chrono::minutes(number_in(argv[1])),
            argc == 5 ? number_in(argv[4]) : std::random_device()());
  look_for_leaks("threads", threads);
  look_for_leaks("connections", connections);
  std::cout << "No hang, crash, mismatch or leak.\n";
}
