#include "scripts/command/dump/waits.h"

#include <algorithm>

#include "scripts/command/process/mutex.h"

namespace weft::command {

void find_blockers(const Target& target, std::vector<DumpedFiber>& fibers) {
  std::unordered_map<uint64_t, int32_t> by_exit_word;
  std::unordered_map<int32_t, const DumpedFiber*> by_either_id;
  for (const DumpedFiber& fiber : fibers) {
    by_exit_word[fiber.exit_word] = fiber.id;
    by_either_id[fiber.id] = by_either_id[fiber.inner_id] = &fiber;
  }
  for (DumpedFiber& fiber : fibers) {
    if (!waits_on_futex(fiber)) continue;
    if (by_exit_word.contains(fiber.wait_object)) {
      fiber.awaits = DumpedFiber::Awaits::exit;
      fiber.blocker_id = by_exit_word[fiber.wait_object];
    } else {
      fiber.blocker_id = mutex_holder_awaited_by(fiber, target);
      if (fiber.blocker_id != 0) fiber.awaits = DumpedFiber::Awaits::mutex;
    }
    if (const auto found = by_either_id.find(fiber.blocker_id); found != by_either_id.end()) {
      fiber.blocker = found->second;
      fiber.blocker_id = fiber.blocker->id;
    }
  }
}

std::vector<Cycle> find_cycles(const std::vector<DumpedFiber>& fibers) {
  std::vector<Cycle> cycles;
  std::vector<bool> visited(fibers.size());
  for (const DumpedFiber& start : fibers) {
    Cycle path;
    const DumpedFiber* next = &start;
    for (; next != nullptr && !visited[next - fibers.data()]; next = next->blocker) {
      visited[next - fibers.data()] = true;
      path.push_back(next);
    }
    const auto entry = std::ranges::find(path, next);
    if (entry != path.end()) cycles.emplace_back(entry, path.end());
  }
  return cycles;
}

}  // namespace weft::command
