#include "scripts/command/process/held_calls.h"

#include <algorithm>

#include "core/model/call_status.h"

namespace weft::command {

HeldCalls::HeldCalls(Attached& process) : process_(process) { process.tracee.open_for_writing(); }

HeldCalls::~HeldCalls() {
  while (!machines_.empty()) release(*machines_.begin());
}

uint64_t HeldCalls::flag_of(uint64_t machine) const {
  return process_.layout.call_holds +
         CallHolds::index_for(machine + process_.layout.machine_status);
}

// A process that has ended needs none.
void HeldCalls::set(uint64_t flag, bool value) const {
  process_.tracee.write(flag, &value, sizeof value);
}

bool HeldCalls::hold(uint64_t machine) {
  const DebugDescriptor& layout = process_.layout;
  machines_.insert(machine);
  set(flag_of(machine), true);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const auto status = process_.tracee.read_now(machine + layout.machine_status);
  return (status & layout.status_in_call) == 0 || (status & layout.status_held_back) != 0;
}

// Ms may share a flag.
void HeldCalls::release(uint64_t machine) {
  const uint64_t flag = flag_of(machine);
  if (machines_.erase(machine) == 0) return;
  if (std::ranges::none_of(machines_, [&](uint64_t other) { return flag_of(other) == flag; }))
    set(flag, false);
}

}  // namespace weft::command
