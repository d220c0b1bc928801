// The SIGURG that makes an M look at its fiber's attention bits. At most one is on its way to each:
// see kKicked in blocking.h.
#pragma once

#include "core/model/machine.h"

namespace weft {

// For whoever has just set kKicked, or knows that its signal was dropped.
void send_kick(const Machine& machine);

// Sends the M a SIGURG, unless one is on its way.
void kick(Machine& machine);
// The same, unless the M has moved on from the fiber. Says whether it had not.
bool kick(Machine& machine, const Fiber& fiber, bool also_in_call);

// For a scope, this M gets no SIGURG from weft: it counts as kicked already.
class KicksHeldOff {
 public:
  KicksHeldOff();
  ~KicksHeldOff();
  KicksHeldOff(const KicksHeldOff&) = delete;
  KicksHeldOff& operator=(const KicksHeldOff&) = delete;
};

// Sets the attention bits, and makes the fiber notice soon, whatever it is doing.
void interrupt(Fiber& fiber, uint32_t bits);

}  // namespace weft
