#include "scripts/command/profile/digest.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "scripts/command/process/pace.h"

namespace weft::command {

namespace {

constexpr size_t kLines = 5;

using Times = std::map<std::string, Nanos>;

std::string section(std::string_view title, const Times& times) {
  if (times.empty()) return "";
  std::vector<std::pair<Nanos, std::string_view>> lines;
  Nanos total = 0;
  for (const auto& [line, time] : times) {
    lines.emplace_back(time, line);
    total += time;
  }
  std::ranges::sort(lines, std::greater{});
  lines.resize(std::min(lines.size(), kLines));
  std::string text = fmt::format("\n{}: {:.2f} s\n", title, in_seconds(total));
  for (const auto& [time, line] : lines)
    text += fmt::format("{:>11.2f} s  {}\n", in_seconds(time), line);
  return text;
}

std::string describe(const Whereabouts& where) {
  return fmt::format("\"{}\" in {}", where.name, where.function);
}

// A line for each thread, with the function in which it has spent the most.
Times busiest_threads(const ProfileEntries& entries) {
  std::map<int32_t, Times> by_thread;
  for (const ProfileEntry& entry : entries) {
    if (entry.spent == Spent::on_cpu)
      by_thread[entry.thread.id][describe(entry.thread)] += entry.time;
  }
  Times lines;
  for (const auto& [id, times] : by_thread) {
    const std::string& most =
        std::ranges::max_element(times, {}, &Times::value_type::second)->first;
    Nanos& total = lines[id != 0 ? fmt::format("{} {}", id, most) : most];
    for (const auto& [function, time] : times) total += time;
  }
  return lines;
}

}  // namespace

std::string digest_of(const ProfileEntries& entries) {
  Times queued;
  Times mutexes;
  Times waits;
  bool is_cut_short = false;
  for (const ProfileEntry& entry : entries) {
    const std::string who = describe(entry.thread);
    if (entry.spent == Spent::queued) {
      queued[who] += entry.time;
    } else if (entry.reason == kMutex) {
      mutexes[entry.holder ? who + ", held by " + describe(*entry.holder) : who] += entry.time;
    } else if (entry.spent == Spent::waiting) {
      waits[fmt::format("{} ({})", who, entry.reason)] += entry.time;
    }
    is_cut_short = is_cut_short || entry.thread.frames[0] == kNotUnwound;
  }
  return section("On CPU", busiest_threads(entries)) + section("Queued for a CPU", queued) +
         section("Waiting for mutexes", mutexes) + section("Other waits", waits) +
         (is_cut_short ? "\nSome stacks end in generated code, which cannot be unwound. The frames "
                         "that it has called are kept.\n"
                       : "");
}

}  // namespace weft::command
