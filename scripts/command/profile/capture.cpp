#include "scripts/command/profile/capture.h"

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

std::vector<std::optional<Capture>> capture_all(Attached& process, FiberReader& reader,
                                                const std::vector<Wanted>& wanted) {
  Tracee& tracee = process.tracee;
  std::vector<std::optional<Capture>> captures(wanted.size());
  std::map<pid_t, std::vector<size_t>> by_thread;
  Pause::Machines machines;
  for (size_t index = 0; index < wanted.size(); ++index) {
    const std::optional<FiberView> fiber = wanted[index]();
    if (!fiber) continue;
    if (const auto saved = reader.saved_registers(*fiber)) {
      captures[index] = copy_unstopped(tracee, reader, wanted[index], *saved);
    } else if (fiber->machine != 0 && fiber->state != FiberState::in_call) {
      const pid_t thread = tracee.thread_known_as(fiber->machine_tid);
      by_thread[thread].push_back(index);
      machines[thread] = fiber->machine;
    }
  }
  Pause::visit_each(process, std::move(machines), [&](pid_t thread, const Registers& live) {
    for (const size_t index : by_thread[thread]) {
      if (const auto fiber = look_on_thread(tracee, wanted[index], thread))
        captures[index] = {*fiber, {tracee, reader.saved_registers(*fiber).value_or(live)}};
    }
  });
  return captures;
}

}  // namespace weft::command
