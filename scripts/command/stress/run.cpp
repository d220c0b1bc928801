#include "scripts/command/stress/run.h"

#include <csignal>

#include "scripts/command/failure.h"
#include "scripts/command/family.h"
#include "scripts/command/output.h"

namespace weft::command {

namespace {

using namespace std::chrono_literals;

constexpr auto kDumpLimit = 120s;
constexpr auto kLookInterval = 100ms;  // how soon a held process is noticed

}  // namespace

Run::Run(const Preload& preload, int64_t number, int64_t seed, std::chrono::seconds limit)
    : number_(number),
      seed_(seed),
      keeper_({.command = {}, .output = keepers_files_ / "errors", .task = [&] {
                 return keep(preload, limit);
               }}) {}

std::optional<std::string> Run::failure() const {
  if (const Ending ending = keeper_.ending().value_or(Ending{}); !ending.ok()) {
    show_last_lines(keepers_files_ / "errors");
    throw Failure(fmt::format("the process that watched run {} {}", number_, ending.describe()));
  }
  const std::string text = read_file(keepers_files_ / "failure");
  return text.empty() ? std::nullopt : std::optional(text);
}

fs::path Run::save(const fs::path& parent) const {
  const std::string name = fmt::format("weft-stress-{}", seed_);
  fs::path folder = parent / name;
  for (int copy = 2; fs::exists(folder); ++copy) folder = parent / fmt::format("{}.{}", name, copy);
  fs::create_directories(folder);
  for (const fs::path& file : fs::directory_iterator(evidence_.path())) fs::copy(file, folder);
  for (const Report& report : reports()) {
    if (!report.used_fibers) continue;
    write_file(folder / fmt::format("stats-{}.json", report.pid), report.json);
  }
  return folder.lexically_normal();
}

int Run::keep(const Preload& preload, std::chrono::seconds limit) const {
  Environment environment = reports_.added_to(preload.environment);
  environment["WEFT_CHAOS"] = std::to_string(seed_);
  environment.try_emplace("WEFT_HOLD", "1");
  write_file(keepers_files_ / "failure", watch({preload.command, environment, output()}, limit));
  return 0;
}

// Returns how the command failed, which is empty if it passed.
std::string Run::watch(const Launch& launch, std::chrono::seconds limit) const {
  const Family family;
  const Child child(launch);
  for (auto deadline = Clock::now() + limit; Clock::now() < deadline;) {
    if (const std::optional<Ending> ending = child.wait_for(kLookInterval)) {
      return ending->ok() ? "" : ending->describe();
    }
    const auto before = Clock::now();
    // A process that has ended cannot be dumped. So under WEFT_HOLD, one that is about to fail
    // writes its report and then stops itself. The report tells it from one that the program
    // stopped.
    for (const Process& process : family.members()) {
      if (process.state != 'T' || !reports_.has_report_of(process.pid)) continue;
      dump(process.pid, process.name);
      kill(process.pid, SIGCONT);
    }
    deadline += Clock::now() - before;  // our dumps are not the command's time
  }
  for (const Process& process : family.members()) dump(process.pid, process.name);
  return fmt::format("hung: it had not ended after {} s", limit.count());
}

// For a process without fibers, the subcommand's one-line error goes into the file instead.
void Run::dump(pid_t pid, const std::string& name) const {
  const fs::path file = evidence_ / "fibers.txt";
  std::ofstream(file, std::ios::app) << fmt::format("== process {}, {}\n", pid, quote(name));
  const Child dumper({{own_executable(), "dump", std::to_string(pid)}, {}, file});
  if (!dumper.wait_for(kDumpLimit)) kill(dumper.pid(), SIGKILL);
}

}  // namespace weft::command
