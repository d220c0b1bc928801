#include "scripts/command/profile/capture.h"

#include <ranges>

#include "scripts/command/process/pause.h"

namespace weft::command {

namespace {

std::optional<Capture> copy_unstopped(Tracee& tracee, FiberReader& reader, const Wanted& wanted,
                                      const Registers& registers) {
  StackTop top(tracee, registers);
  const std::optional<FiberView> after = wanted();
  if (!after || reader.saved_registers(*after) != registers) return {};
  return Capture{*after, std::move(top)};
}

// Empty unless the fiber is on that thread, and in no call.
std::optional<FiberView> look_on_thread(Tracee& tracee, const Wanted& wanted, pid_t thread) {
  std::optional<FiberView> fiber = wanted();
  if (fiber && (fiber->state == FiberState::in_call ||
                tracee.thread_known_as(fiber->machine_tid) != thread)) {
    fiber.reset();
  }
  return fiber;
}

}  // namespace

std::vector<std::optional<Capture>> capture_all(Tracee& tracee, FiberReader& reader,
                                                const std::vector<Wanted>& wanted) {
  std::vector<std::optional<Capture>> captures(wanted.size());
  std::map<pid_t, std::vector<size_t>> by_thread;
  for (size_t index = 0; index < wanted.size(); ++index) {
    const std::optional<FiberView> fiber = wanted[index]();
    if (!fiber) continue;
    if (const auto saved = reader.saved_registers(*fiber)) {
      captures[index] = copy_unstopped(tracee, reader, wanted[index], *saved);
    } else if (fiber->machine != 0) {
      by_thread[tracee.thread_known_as(fiber->machine_tid)].push_back(index);
    }
  }
  Pause::visit_each(
      tracee, std::views::keys(by_thread) | std::ranges::to<std::vector>(),
      [&](pid_t thread) {
        return look_on_thread(tracee, wanted[by_thread[thread][0]], thread).has_value();
      },
      [&](pid_t thread, const Registers& live) {
        for (const size_t index : by_thread[thread]) {
          if (const auto fiber = look_on_thread(tracee, wanted[index], thread))
            captures[index] = {*fiber, {tracee, reader.saved_registers(*fiber).value_or(live)}};
        }
      });
  return captures;
}

}  // namespace weft::command
