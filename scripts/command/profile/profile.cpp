// `weft profile`: where the threads of a process, or of a command, spend their time.
#include <csignal>
#include <iostream>

#include "scripts/command/preload.h"
#include "scripts/command/process/pace.h"
#include "scripts/command/profile/digest.h"
#include "scripts/command/profile/flame_graph.h"
#include "scripts/command/profile/sampler.h"
#include "scripts/command/setting_rows.h"
#include "scripts/command/subcommands.h"

namespace weft::command {

const Usage kProfileUsage{
    .name = "profile",
    .operands = "PID | -- COMMAND [ARGUMENT...]",
    .summary = "Find where threads compute and wait, as a flame graph.",
    .description =
        "Samples a running process, or runs COMMAND on fibers and samples that. Prints the busiest "
        "threads and the longest waits, and writes the time on a CPU, queued for one and waiting, "
        "by thread and stack, as folded stacks and as a flame graph. A wait for a pthread mutex "
        "has its holder's stack too. It stops running kernel threads for some microseconds each, "
        "which takes the right to trace the process. The exit status is COMMAND's.",
    .options = {{"duration", "SECONDS",
                 "Sample for so long (default 10, or until COMMAND ends). Ctrl-C ends it sooner."},
                {"rate", "HZ",
                 "Look so many times a second. By default that is 49, or less if it would take "
                 "over 4% of one core."},
                {"tids", "", "Keep threads of the same name apart."},
                {"folded", "PATH", "Write the folded stacks here (default weft-profile.folded)."},
                {"flame", "PATH", "Write the flame graph here (default weft-profile.svg)."}},
    .settings = setting_options(),
    .example = "weft profile --duration 30 \"$(pidof mariadbd)\"",
};

namespace {

constexpr int64_t kLongestSeconds = 1'000'000;

// One profile, of any number of processes in turn.
class Recording {
 public:
  explicit Recording(const Arguments& arguments)
      : folded_(arguments.text("folded").value_or("weft-profile.folded")),
        flame_(arguments.text("flame").value_or("weft-profile.svg")),
        threads_(arguments.has("tids") ? Threads::by_tid : Threads::by_name),
        pace_(kSecond / arguments.number("rate", 49, 1, 1000),
              arguments.has("rate") ? Pace::Thrift::none : Pace::Thrift::thrifty) {
    check_writable(folded_);
    check_writable(flame_);
    if (are_one_file(folded_, flame_)) throw Failure("--folded and --flame name the same file");
  }

  std::chrono::nanoseconds rest() { return std::chrono::nanoseconds(pace_.rest()); }

  // Samples until `rest()` returns false. Returns what has ended it sooner, if anything has.
  template <class Rest>
  std::optional<Failure> sample(Attached& process, Rest rest) {
    const std::string subject =
        fmt::format("process {} {}", process.tracee.pid(), quote(process.tracee.program()));
    const Nanos start = now();
    Sampler sampler(process);
    std::optional<Failure> failure;
    try {
      while (rest()) sampler.look();
    } catch (const Failure& cause) {
      failure = cause;
    }
    if (sampler.looks() == 0) return failure;
    subject_ = processes_++ == 0 ? subject : fmt::format("{} processes", processes_);
    length_ += now() - start;
    looks_ += sampler.looks();
    entries_.append_range(sampler.finish());
    return failure;
  }

  [[nodiscard]] bool is_empty() const { return looks_ == 0; }

  void write(std::ostream& out) const {
    const std::string title = fmt::format("Profile of {}: {:.1f} s, {} look{}", subject_,
                                          in_seconds(length_), looks_, looks_ == 1 ? "" : "s");
    const Paths paths = paths_of(entries_, threads_);
    write_file(folded_, as_folded(paths));
    write_file(flame_, as_flame_graph(paths, title));
    out << title << '\n' << digest_of(entries_);
    out << "\nWrote " << quote(flame_) << " and " << quote(folded_) << ".\n";
  }

 private:
  std::string folded_;
  std::string flame_;
  Threads threads_;
  Pace pace_;
  ProfileEntries entries_;
  std::string subject_;
  size_t processes_ = 0;
  Nanos length_ = 0;
  uint64_t looks_ = 0;
};

Deadline end_of_sampling(const Arguments& arguments, int64_t default_seconds) {
  return Deadline::after(arguments.number("duration", default_seconds, 1, kLongestSeconds) *
                         kSecond);
}

int profile_process(const Arguments& arguments) {
  for (const Option& setting : kProfileUsage.settings) {
    if (arguments.has(setting.name))
      throw Failure("--" + setting.name + " needs a COMMAND, not a PID");
  }
  Recording recording(arguments);
  Attached process(pid_in(arguments, kProfileUsage));
  process.require_fibers();
  const Deadline end = end_of_sampling(arguments, 10);
  const std::optional<Failure> failure = recording.sample(process, [&] {
    try {
      if (end.remaining() == 0) return false;
      pause_for(std::min(recording.rest(), std::chrono::nanoseconds(end.remaining())));
      return true;
    } catch (const Interrupted&) {
      return false;
    }
  });
  if (!recording.is_empty()) recording.write(std::cout);
  if (failure) throw Failure(*failure);
  if (recording.is_empty()) throw Failure("interrupted before the first sample");
  return 0;
}

// The first of this process and its descendants that has fibers now, or null.
std::unique_ptr<Attached> find_fibers(pid_t root) {
  std::vector<pid_t> family{root};
  for (size_t next = 0; next < family.size(); ++next) {
    try {
      const Tracee tracee(family[next]);
      const std::vector<pid_t> threads = tracee.threads();
      for (const pid_t thread : threads) {
        std::ifstream children(tracee.proc_file(thread, "children"));
        for (pid_t child = 0; children >> child;) family.push_back(child);
      }
      if (threads.size() < 2) continue;
      auto process = std::make_unique<Attached>(tracee.pid());
      if (process->standing().state == report::State::active) return process;
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): it has ended, or has no weft
    }
  }
  return nullptr;
}

int profile_new_command(const Arguments& arguments) {
  const Preload preload(arguments);
  Recording recording(arguments);
  const Deadline end = end_of_sampling(arguments, kLongestSeconds);
  const Child child({preload.command, preload.environment});
  std::optional<Ending> ending;
  const auto rest = [&] {
    try {
      ending = child.wait_for(recording.rest());
    } catch (const Interrupted& interrupted) {
      if (!interrupted.to_group) kill(child.pid(), interrupted.signal);
    }
    return !ending && end.remaining() != 0;
  };
  std::string cause = "no process of the command had fibers for long enough";
  while (rest()) {
    const std::unique_ptr<Attached> process = find_fibers(child.pid());
    if (process == nullptr) continue;
    if (const auto failure = recording.sample(*process, rest)) cause = failure->what();
  }
  if (recording.is_empty()) note("nothing was sampled: " + cause);
  if (!recording.is_empty()) recording.write(std::cerr);
  while (!ending) rest();
  if (ending->signal != 0) die_by(ending->signal);
  return recording.is_empty() && ending->code == 0 ? kOwnError : ending->code;
}

}  // namespace

int profile_command(const Arguments& arguments) {
  const Words& operands = arguments.operands();
  const bool names_process = operands.empty() || whole_number(operands[0], 0, INT64_MAX);
  return names_process ? profile_process(arguments) : profile_new_command(arguments);
}

}  // namespace weft::command
