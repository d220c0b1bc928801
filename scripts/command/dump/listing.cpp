#include "scripts/command/dump/listing.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "scripts/command/dump/waits.h"
#include "scripts/command/process/pace.h"
#include "scripts/command/quoting.h"

namespace weft::command {

namespace {

using Group = std::vector<const DumpedFiber*>;

std::string counted(size_t fibers) {
  return fmt::format("{} fiber{}", fibers, fibers == 1 ? "" : "s");
}

std::string_view describe(FiberState state) {
  return state == FiberState::in_call ? "in a system call" : name_of(state);
}

std::string label(const DumpedFiber& fiber) {
  return fmt::format("{} {}", fiber.id, quote(fiber.name));
}

std::string line_for(const DumpedFiber& fiber) {
  std::string line = "  fiber " + label(fiber);
  const std::string blocker = fiber.blocker != nullptr
                                  ? label(*fiber.blocker)
                                  : fmt::format("{}, which has ended", fiber.blocker_id);
  if (fiber.awaits == DumpedFiber::Awaits::mutex) {
    line += fmt::format(" waits for mutex {:#x}, held by {}", fiber.wait_object, blocker);
  } else if (fiber.awaits == DumpedFiber::Awaits::exit) {
    line += " joins " + blocker;
  } else if (fiber.wait_object != 0) {
    line += fmt::format(" waits on {:#x}", fiber.wait_object);
  }
  return line;
}

// Small groups first: the odd one out is usually what the reader is looking for.
std::vector<Group> groups_of(const std::vector<DumpedFiber>& fibers) {
  std::map<std::tuple<const Stack&, FiberState, const std::string&>, Group> alike;
  for (const DumpedFiber& fiber : fibers) {
    alike[{fiber.stack, fiber.state, fiber.detail}].push_back(&fiber);
  }
  std::vector<Group> groups;
  groups.reserve(alike.size());
  for (auto& [key, group] : alike) groups.push_back(std::move(group));
  std::ranges::sort(groups, {},
                    [](const Group& group) { return std::pair(group.size(), group[0]->id); });
  return groups;
}

void write_summary(std::ostream& out, pid_t pid, const std::vector<DumpedFiber>& fibers) {
  std::map<std::string_view, size_t> by_state;
  for (const DumpedFiber& fiber : fibers) ++by_state[describe(fiber.state)];
  out << "Process " << pid << " has " << counted(fibers.size());
  std::string_view separator = ": ";
  for (const auto& [state, count] : by_state) {
    out << std::exchange(separator, ", ") << count << ' ' << state;
  }
  out << '\n';
}

void write_group(std::ostream& out, const Group& group, Symbols& symbols) {
  const DumpedFiber& first = *group[0];
  out << '\n' << counted(group.size()) << ' ' << describe(first.state);
  out << (first.detail.empty() ? "" : " (" + printable(first.detail) + ')') << ":\n";
  size_t depth = 0;
  for (const uint64_t code : first.stack) {
    for (const std::string& frame : symbols.frames_at(code)) {
      out << fmt::format("    #{:<2} {}\n", depth++, frame);
    }
  }
  if (first.stack.empty()) out << "    no backtrace: its kernel thread did not stop\n";
  if (depth == 0 && !first.stack.empty()) out << "    no frame of the program's: it is starting\n";
  if (first.stack.size() == kDeepestStack) out << "    ...\n";
  for (const DumpedFiber* fiber : group) {
    out << fmt::format("{} (CPU {:.3f} s)\n", line_for(*fiber), in_seconds(fiber->cpu_time));
  }
}

}  // namespace

void write_listing(std::ostream& out, pid_t pid, const std::vector<DumpedFiber>& fibers,
                   Symbols symbols) {
  write_summary(out, pid, fibers);
  for (const Cycle& cycle : find_cycles(fibers)) {
    out << "\nLock cycle of " << counted(cycle.size()) << ":\n";
    for (const DumpedFiber* fiber : cycle) out << line_for(*fiber) << '\n';
  }
  for (const Group& group : groups_of(fibers)) write_group(out, group, symbols);
}

}  // namespace weft::command
