// Runs each workload on each number of cores, and holds the results to the targets.
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <thread>

#include "scripts/simulate/options.h"

namespace weft::simulation {
namespace {

// More cores may get this much less done than fewer, by the chance of where the window falls.
constexpr double kChance = 0.03;

struct Run {
  const Workload* workload;
  uint32_t cores;
  Costs costs;
  Findings findings{};

  [[nodiscard]] double rate() const { return findings.operations * kSecond / findings.length; }
  [[nodiscard]] double share() const { return rate() / workload->ideal(cores); }
  [[nodiscard]] double line_moves() const { return findings.line_moves / findings.operations; }
  [[nodiscard]] std::string name() const {
    return fmt::format("{} on {} cores{}", workload->name, cores,
                       world::is_simulated() ? fmt::format(" at {} ns a line", costs.line) : "");
  }
};

// In memory that the children share.
std::span<Run> plan_runs(const Options& options) {
  std::vector<Run> runs;
  for (const Workload* workload : options.workloads) {
    for (const Costs& costs : options.machines) {
      for (const uint32_t cores : options.cores) runs.push_back({workload, cores, costs});
    }
  }
  void* shared = mmap(nullptr, runs.size() * sizeof(Run), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::bad_alloc();
  std::ranges::copy(runs, static_cast<Run*>(shared));
  return {static_cast<Run*>(shared), runs.size()};
}

// Each in a process of its own, as the scheduler cannot be started twice.
void make_runs(std::span<Run> runs) {
  const size_t at_once = world::is_simulated() ? std::thread::hardware_concurrency() : 1;
  std::map<pid_t, const Run*> running;
  for (auto next = runs.begin(); next != runs.end() || !running.empty();) {
    if (next != runs.end() && running.size() < at_once) {
      const pid_t child = fork();
      if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
      if (child == 0) measure(*next->workload, next->cores, next->costs, next->findings);
      running[child] = &*next++;
    } else {
      int status = 0;
      const auto ended = running.extract(wait(&status));
      if (status != 0 && ended) throw std::runtime_error(ended.mapped()->name() + " has failed");
    }
  }
}

void print_table(std::span<const Run> runs, const Options& options) {
  fmt::print("{} share of the ideal throughput, and (CPU time as a share of all cores)\n\n{:<20}",
             world::is_simulated() ? "Simulated" : "Measured", "cores");
  for (const uint32_t cores : options.cores) fmt::print("{:>13}", cores);
  for (const Run& run : runs) {
    if (run.cores == options.cores.front()) {
      fmt::print("\n{:<13}{:>7}", run.workload->name,
                 world::is_simulated() ? fmt::format("{} ns", run.costs.line) : "");
    }
    const double use = 100.0 * run.findings.cpu_time / run.findings.length / run.cores;
    fmt::print("{:>5.0f}% {:>6}", 100 * run.share(), fmt::format("({:.0f}%)", use));
  }
  fmt::print("\n");
}

// As the model's options.
void print_costs(const Costs& costs) {
  fmt::print("\nCosts:");
  for (const CostOption& each : kCostOptions) fmt::print(" --{} {}", each.name, costs.*each.cost);
  fmt::print("\n");
}

void print_hottest_lines(const Run& run) {
  const Findings& findings = run.findings;
  fmt::print("\n{}: {:.1f} line moves for each operation\n", run.name(), run.line_moves());
  for (const HotLine& line : findings.hottest) {
    if (line.moves == 0) break;
    fmt::print("  {:5.1f}% of all time, {:6.2f} moves  {}\n",
               100.0 * line.stall / findings.length / run.cores, line.moves / findings.operations,
               line.name.data());
  }
}

// `fewer` is the same run on fewer cores, or null.
std::vector<std::string> misses_of(const Run& run, const Run* fewer) {
  std::vector<std::string> misses;
  for (const Target& target : run.workload->targets) {
    if (target.cores != run.cores) continue;
    if (run.share() < target.share) {
      misses.push_back(fmt::format("reaches {:.0f}% of the ideal, and not {:.0f}%",
                                   100 * run.share(), 100 * target.share));
    }
    if (run.line_moves() > run.workload->most_line_moves) {
      misses.push_back(fmt::format("moves {:.1f} lines for each operation, and not at most {}",
                                   run.line_moves(), run.workload->most_line_moves));
    }
  }
  if (fewer != nullptr && run.rate() < (1 - kChance) * fewer->rate()) {
    misses.push_back(fmt::format("gets {:.0f}% less done than on {}",
                                 100 * (1 - run.rate() / fewer->rate()), fewer->cores));
  }
  return misses;
}

// Returns whether all targets are met. Only simulated runs have any.
bool report(std::span<const Run> runs, const Options& options) {
  print_table(runs, options);
  print_costs(world::costs_of(options.machines.back()));
  if (!world::is_simulated()) return true;
  std::string missed;
  for (const Run& run : runs) {
    const auto misses = misses_of(run, run.cores == options.cores.front() ? nullptr : &run - 1);
    for (const std::string& miss : misses)
      missed += fmt::format("Missed: {} {}\n", run.name(), miss);
    const bool is_largest =
        run.cores == options.cores.back() && run.costs.line == options.machines.back().line;
    if (is_largest || !misses.empty()) print_hottest_lines(run);
  }
  fmt::print("\n{}", missed.empty() ? "No target is missed.\n" : missed);
  return missed.empty();
}

}  // namespace
}  // namespace weft::simulation

int main(int count, char** words) try {
  using namespace weft::simulation;
  const Options options = parse_options(count, words);
  const std::span<Run> runs = plan_runs(options);
  make_runs(runs);
  return report(runs, options) ? 0 : 1;
} catch (const std::exception& error) {
  fputs(fmt::format("{}: {}\n", program_invocation_short_name, error.what()).c_str(), stderr);
  return 2;
}
