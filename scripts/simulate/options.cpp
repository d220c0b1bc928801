#include "scripts/simulate/options.h"

#include <fmt/format.h>
#include <getopt.h>

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>

namespace weft::simulation {
namespace {

constexpr int kCores = kCostOptions.size();
constexpr int kHelp = kCores + 1;

std::set<Nanos> numbers_in(std::string_view list, std::string_view option, Nanos least,
                           Nanos most) {
  std::set<Nanos> numbers;
  for (const auto part : std::views::split(list, ',')) {
    Nanos number = 0;
    const auto [end, error] = std::from_chars(part.begin(), part.end(), number);
    if (error != std::errc() || end != part.end() || number < least || number > most) break;
    numbers.insert(number);
    if (end == list.end()) return numbers;
  }
  throw std::runtime_error(
      fmt::format("--{} takes whole numbers from {} to {}, not {:?}", option, least, most, list));
}

const Workload* workload_named(std::string_view name) {
  const auto found = std::ranges::find(workloads(), name, &Workload::name);
  if (found != workloads().end()) return &*found;
  throw std::runtime_error(fmt::format("there is no workload {:?}; see --help", name));
}

[[noreturn]] void show_help() {
  fmt::print("Usage: {} [OPTION...] [WORKLOAD...]\n\n  --cores N,N...\n",
             program_invocation_short_name);
  if (world::is_simulated()) {
    fmt::print("\nCosts, in nanoseconds. --line takes a list, by default 30,100.\n");
    for (const CostOption& each : kCostOptions) {
      fmt::print("  --{:<15}{:>6}  {}\n", each.name, Costs().*each.cost, each.meaning);
    }
  }
  fmt::print("\nWorkloads:\n");
  for (const Workload& each : workloads()) fmt::print("  {:<13}{}\n", each.name, each.description);
  exit(0);
}

std::vector<uint32_t> usual_cores() {
  std::vector<uint32_t> cores{2, 16, 64, 192};
  std::erase_if(cores, [](uint32_t count) { return count >= world::most_cores(); });
  if (!world::is_simulated()) cores.push_back(std::max(world::most_cores(), 2U));
  return cores;
}

}  // namespace

Options parse_options(int count, char** words) {
  std::vector<option> known;
  for (int index = 0; world::is_simulated() && index < kCores; ++index) {
    known.push_back({kCostOptions[index].name, required_argument, nullptr, index});
  }
  known.insert(
      known.end(),
      {{"cores", required_argument, nullptr, kCores}, {"help", no_argument, nullptr, kHelp}, {}});

  Options options{.workloads = {}, .cores = usual_cores(), .machines = {}};
  Costs costs;
  std::set<Nanos> lines = world::is_simulated() ? std::set<Nanos>{30, 100} : std::set<Nanos>{0};
  for (int found = 0; (found = getopt_long(count, words, "", known.data(), nullptr)) != -1;) {
    if (found == kHelp) show_help();
    if (found > kHelp) throw std::runtime_error("see --help");
    if (found == kCores) {
      options.cores.assign_range(numbers_in(optarg, "cores", 2, world::most_cores()));
      continue;
    }
    const CostOption& chosen = kCostOptions[found];
    const std::set<Nanos> values = numbers_in(optarg, chosen.name, 1, kMillisecond);
    if (chosen.cost == &Costs::line) {
      lines = values;
    } else if (values.size() != 1) {
      throw std::runtime_error(fmt::format("--{} takes one number", chosen.name));
    }
    costs.*chosen.cost = *values.begin();
  }
  for (const Nanos line : lines) options.machines.emplace_back(costs).line = line;
  for (const char* name : std::span(words + optind, words + count)) {
    options.workloads.push_back(workload_named(name));
  }
  if (!options.workloads.empty()) return options;
  for (const Workload& each : workloads()) options.workloads.push_back(&each);
  return options;
}

}  // namespace weft::simulation
