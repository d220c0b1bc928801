#include "scripts/command/process/waits.h"

#include <linux/futex.h>
#include <pthread.h>

#include <algorithm>

#include "core/model/fiber_table.h"

namespace weft::command {

namespace {

// Nothing says what a futex word is part of. It is taken for a mutex's if all around it is as in a
// contended one. Returns the owner, or 0.
int32_t owner_of(const __pthread_mutex_s& mutex) {
  constexpr int kContended = 2;
  constexpr int kKindBits = 0x3f3;  // type, robust, priority protocol, shared and elision
  const int32_t owner = mutex.__owner;
  const bool is_id = owner > 0 && owner < kFiberIdLimit;
  // The word of a robust or priority-inheriting mutex holds its owner.
  const bool held = mutex.__lock == kContended || (mutex.__lock & FUTEX_TID_MASK) == owner;
  return is_id && held && mutex.__nusers != 0 && (mutex.__kind & ~kKindBits) == 0 ? owner : 0;
}

}  // namespace

void find_blockers(Tracee& tracee, std::vector<FiberView>& fibers) {
  std::unordered_map<uint64_t, int32_t> by_exit_word;
  std::unordered_map<int32_t, const FiberView*> by_either_id;
  for (const FiberView& fiber : fibers) {
    by_exit_word[fiber.exit_word] = fiber.id;
    by_either_id[fiber.id] = by_either_id[fiber.inner_id] = &fiber;
  }
  for (FiberView& fiber : fibers) {
    if (fiber.wait_object == 0 || !fiber.detail.ends_with("futex")) continue;
    if (by_exit_word.contains(fiber.wait_object)) {
      fiber.awaits = FiberView::Awaits::exit;
      fiber.blocker_id = by_exit_word[fiber.wait_object];
    } else {
      fiber.blocker_id = owner_of(tracee.read<__pthread_mutex_s>(fiber.wait_object));
      if (fiber.blocker_id != 0) fiber.awaits = FiberView::Awaits::mutex;
    }
    if (const auto found = by_either_id.find(fiber.blocker_id); found != by_either_id.end()) {
      fiber.blocker = found->second;
      fiber.blocker_id = fiber.blocker->id;
    }
  }
}

std::vector<Cycle> find_cycles(const std::vector<FiberView>& fibers) {
  std::vector<Cycle> cycles;
  std::vector<bool> visited(fibers.size());
  for (const FiberView& start : fibers) {
    Cycle path;
    const FiberView* next = &start;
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
