#include "scripts/command/profile/samples.h"

#include <ranges>

#include "scripts/command/process/symbols.h"

namespace weft::command {

namespace {

constexpr std::string_view kNotCaught = "[not caught]";

using StackCounts = std::map<Stack, uint32_t>;

int64_t total_of(const auto& counts) {
  return std::ranges::fold_left(counts | std::views::values, int64_t{0}, std::plus{});
}

Nanos part_of(Nanos time, int64_t count, int64_t total) {
  return total > 0 ? time / total * count : 0;
}

class Namer {
 public:
  explicit Namer(const Modules& modules)
      : modules_(modules), symbols_(modules, OwnFrames::hidden) {}

  Whereabouts name(const Trace& trace) {
    Whereabouts result{trace.id, printable(trace.name), {}, ""};
    Words& frames = result.frames;
    for (const uint64_t code : trace.stack | std::views::reverse) {
      const std::string& function = symbols_.function_at(code);
      // A run of frames that have no names says no more than one of them.
      const bool repeats =
          function.starts_with('[') && !frames.empty() && frames.back() == function;
      if (function.empty() || repeats) continue;
      frames.push_back(function);
      if (!is_of_system(code)) result.function = function;
    }
    if (frames.empty()) frames.emplace_back(kNotCaught);
    if (result.function.empty()) result.function = frames.back();
    if (frames[0] == kGeneratedCode) frames[0] = kNotUnwound;
    return result;
  }

 private:
  [[nodiscard]] bool is_of_system(uint64_t code) const {
    Dwfl_Module* module = modules_.holding(code);
    if (module == nullptr) return false;
    const std::string file = file_name_of(module);
    return modules_.is_weft(module) || file.starts_with("libc.so") ||
           file.starts_with("libstdc++.so") || file.starts_with("[vdso");
  }

  const Modules& modules_;
  Symbols symbols_;
};

void divide(const ThreadUse& thread, ThreadTimes times, const StackCounts& counts, Namer& namer,
            ProfileEntries& entries) {
  const int64_t total = total_of(counts);
  for (const auto& [stack, count] : counts) {
    const Whereabouts where = namer.name({thread.id, thread.name, stack});
    for (const auto& [spent, time] :
         {std::pair(Spent::on_cpu, times.on_core), {Spent::queued, times.waiting_for_core}}) {
      if (time > 0) entries.push_back({spent, where, "", {}, part_of(time, count, total)});
    }
  }
}

// Threads that came and went between two looks have used what nobody else has. So have weft's own.
void add_cpu_time(const StackSamples& samples, Namer& namer, ProfileEntries& entries) {
  const StackCounts not_caught{{Stack{}, 1}};
  Nanos rest = samples.process_cpu_time;
  int64_t brief_catches = 0;
  for (const ThreadUse& thread : samples.threads | std::views::values) {
    rest -= thread.times.on_core;
    if (!thread.is_lasting) brief_catches += total_of(thread.caught);
  }
  rest = std::max<Nanos>(rest, 0);
  for (const ThreadUse& thread : samples.threads | std::views::values) {
    ThreadTimes times = thread.times;
    if (!thread.is_lasting) times.on_core += part_of(rest, total_of(thread.caught), brief_catches);
    divide(thread, times, thread.caught.empty() ? not_caught : thread.caught, namer, entries);
  }
  ThreadUse others;
  others.name = "[weft, or threads that have ended]";
  if (brief_catches == 0) divide(others, {.on_core = rest}, not_caught, namer, entries);
}

void divide(const WaitKind& kind, const WaitUse& use, Namer& namer, ProfileEntries& entries) {
  const int64_t total = total_of(use.caught);
  for (const auto& [stacks, count] : use.caught) {
    entries.push_back({kind.spent, namer.name({use.id, use.name, stacks.first}),
                       printable(kind.reason),
                       stacks.second.transform([&](const Trace& each) { return namer.name(each); }),
                       part_of(use.time, count, total)});
  }
}

// In a crowd, most are never caught. Those share the stacks of others with their name and reason.
void add_waits(const StackSamples& samples, Namer& namer, ProfileEntries& entries) {
  std::map<std::pair<WaitKind, std::string>, WaitUse> pools;
  for (const auto& [kind, use] : samples.waits) {
    divide(kind, use, namer, entries);
    WaitUse& pool = pools[{{0, kind.spent, kind.reason}, use.name}];
    pool.name = use.name;
    if (use.caught.empty()) pool.time += use.time;
    for (const auto& [stacks, count] : use.caught) pool.caught[stacks] += count;
  }
  for (auto& [key, pool] : pools) {
    if (pool.caught.empty()) pool.caught[{}] = 1;
    if (pool.time != 0) divide(key.first, pool, namer, entries);
  }
}

}  // namespace

ProfileEntries entries_of(const StackSamples& samples, const Modules& modules) {
  Namer namer(modules);
  ProfileEntries entries;
  add_cpu_time(samples, namer, entries);
  add_waits(samples, namer, entries);
  return entries;
}

}  // namespace weft::command
