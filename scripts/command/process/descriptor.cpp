#include "scripts/command/process/descriptor.h"

#include "scripts/command/quoting.h"

namespace weft::command {

using report::State;

DebugDescriptor find_descriptor(Target& target, const Modules& modules) {
  const uint64_t address = modules.weft_debug();
  if (address == 0) throw target.failure("is not running weft");
  const uint64_t version = target.read_now(address);
  if (version == 0) throw target.failure("is still loading weft");
  if (version != kDebugVersion) {
    throw target.failure(
        fmt::format("runs another release of weft: its weft_debug has version {}, and ours {}",
                    version, kDebugVersion));
  }
  return target.read_now<DebugDescriptor>(address);
}

std::string Standing::describe() const {
  switch (state) {
    case State::active: return "weft is active";
    case State::aside: return "weft stood aside, because " + printable(reason);
    case State::given_back: return "weft gave its threads back, because " + printable(reason);
    default: return "weft is dormant until it starts a thread";
  }
}

Standing read_standing(Target& target, const DebugDescriptor& layout) {
  State state{};
  if (target.read_now(layout.state, &state, sizeof state) == 0) throw target.ended();
  if (state == State::active || state == State::dormant) return {state, ""};
  target.forget_pages();
  const std::string reason = target.read_string(target.read(layout.aside_reason));
  // A process that is in the midst of activating counts as aside, with no reason.
  if (reason.empty() || state > State::given_back) return {State::dormant, ""};
  return {state, reason};
}

void require_fibers(Target& target, const DebugDescriptor& layout) {
  const Standing standing = read_standing(target, layout);
  if (standing.state != State::active)
    throw target.failure("has no fibers: " + standing.describe());
}

DebugDescriptor read_descriptor(Target& target, const Modules& modules) {
  const DebugDescriptor layout = find_descriptor(target, modules);
  require_fibers(target, layout);
  return layout;
}

}  // namespace weft::command
