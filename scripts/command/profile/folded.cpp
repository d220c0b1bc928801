#include "scripts/command/profile/folded.h"

#include <fmt/core.h>

#include <utility>

namespace weft::command {

Paths paths_of(const ProfileEntries& entries, Threads threads) {
  const auto label = [threads](const Whereabouts& thread) {
    const std::string name = thread.name.empty() ? "[no name]" : thread.name;
    return threads == Threads::by_tid && thread.id != 0 ? fmt::format("{} {}", name, thread.id)
                                                        : name;
  };
  Paths paths;
  for (const ProfileEntry& entry : entries) {
    if (entry.time < kMicrosecond) continue;
    Words path{std::string(kSpent[std::to_underlying(entry.spent)]), label(entry.thread)};
    path.append_range(entry.thread.frames);
    if (!entry.reason.empty()) path.push_back('[' + entry.reason + ']');
    if (entry.holder) {
      path.push_back("[held by " + label(*entry.holder) + ']');
      path.append_range(entry.holder->frames);
    }
    paths[path] += entry.time;
  }
  return paths;
}

std::string as_folded(const Paths& paths) {
  std::string text;
  for (const auto& [path, time] : paths) {
    for (const std::string& part : path) text += replaced(part, ";", "\\u003b") + ';';
    text.pop_back();
    text += fmt::format(" {}\n", time / kMicrosecond);
  }
  return text;
}

}  // namespace weft::command
