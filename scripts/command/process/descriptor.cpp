#include "scripts/command/process/descriptor.h"

#include "scripts/command/quoting.h"

namespace weft::command {

DebugDescriptor read_descriptor(Tracee& tracee, const Modules& modules) {
  const uint64_t address = modules.weft_debug();
  if (address == 0) throw tracee.failure("is not running weft");
  const uint64_t version = tracee.read(address);
  if (version == 0) throw tracee.failure("is still loading weft");
  if (version != kDebugVersion) {
    throw tracee.failure(
        fmt::format("runs another release of weft: its weft_debug has version {}, and ours {}",
                    version, kDebugVersion));
  }
  const auto layout = tracee.read<DebugDescriptor>(address);
  const auto state = tracee.read<uint8_t>(layout.state);
  if (state == layout.state_active) return layout;
  // A process that is in the midst of activating counts as aside, with no reason.
  const std::string reason = tracee.read_string(tracee.read(layout.aside_reason));
  if (state == layout.state_dormant || reason.empty()) {
    throw tracee.failure("has no fibers: weft is dormant until it starts a thread");
  }
  if (state == layout.state_given_back) {
    throw tracee.failure("has no fibers: weft gave its threads back, because " + printable(reason));
  }
  throw tracee.failure("has no fibers: weft stood aside, because " + printable(reason));
}

}  // namespace weft::command
