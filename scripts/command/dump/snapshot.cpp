#include "scripts/command/dump/snapshot.h"

namespace weft::command {

namespace {

// The thread pointer is out of date if the program has moved it; the tid, in another pid namespace.
std::optional<Registers> live_registers(const FiberView& fiber,
                                        const std::map<pid_t, user_regs_struct>& threads) {
  for (const auto& [thread, registers] : threads) {
    if (registers.fs_base == fiber.thread_pointer) return registers_in(registers);
  }
  const auto found = threads.find(fiber.machine_tid);
  return found != threads.end() ? std::optional(registers_in(found->second)) : std::nullopt;
}

}  // namespace

std::vector<DumpedFiber> take_snapshot(Target& target, const Modules& modules,
                                       const DebugDescriptor& layout,
                                       const std::map<pid_t, user_regs_struct>& threads) {
  target.forget_pages();
  FiberReader reader(target, layout);
  const Unwinder unwinder(target, modules);
  std::vector<DumpedFiber> fibers;
  for (const FiberView& view : reader.look()) {
    std::optional<Registers> registers = reader.saved_registers(view);
    if (!registers) registers = live_registers(view, threads);
    fibers.push_back(
        {view, reader.times_of(view).on_core, registers ? unwinder.unwind(*registers) : Stack{}});
  }
  if (fibers.empty()) throw target.ended();
  std::ranges::sort(fibers, {}, &FiberView::id);
  return fibers;
}

}  // namespace weft::command
