// The SIGURG that makes an M look at its fiber's attention bits. At most one is on its way to each:
// see kKicked in core/model/call_status.h.
#pragma once

#include <csignal>

#include "core/model/machine.h"

namespace weft {

// For whoever has just claimed the kick, or knows that its signal was dropped.
inline void send_kick(const Machine& machine) {
  sys::call(SYS_tgkill, fibers.pid(), machine.tid(), SIGURG);
}

// Sends the M a SIGURG, unless one is on its way.
inline void kick(Machine& machine) {
  if (machine.call.claim_kick()) send_kick(machine);
}

// The same, unless the M has moved on from the fiber. Says whether it had not.
inline bool kick(Machine& machine, const Fiber& fiber, bool also_in_call) {
  for (;;) {
    const CallStatus::Snapshot status = machine.call.read();
    if (machine.fiber() != &fiber) return false;
    if (status.kicked() || (status.in_call() && !also_in_call)) return true;
    if (machine.call.claim_kick(status)) break;
  }
  send_kick(machine);
  return true;
}

}  // namespace weft
