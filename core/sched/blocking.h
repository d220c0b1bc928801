// System calls that may block, and taking the P from an M that is blocked.
// core/model/call_status.h has the protocols.
#pragma once

#include "core/model/machine.h"

namespace weft {

enum class Pace : uint8_t {
  unknown,  // sysmon hands the P off if the call lasts, and remembers that for next time
  slow,     // hand the P off now
};

// Makes the call on this fiber's M, while other fibers go on running. Returns its result, or one
// of the restart codes if the fiber needs kSignal. May return on another M.
// The kernel thread receives the signals in `unblocked` meanwhile.
long call_blocking(const SystemCall& call, Pace pace = Pace::unknown, uint64_t unblocked = 0);

// For a scope around a wait in the kernel that call_blocking() cannot make, the M holds no P.
// The fiber may be on another M afterwards.
class WithoutProcessor {
 public:
  explicit WithoutProcessor(long call_number);
  ~WithoutProcessor();
  WithoutProcessor(const WithoutProcessor&) = delete;
  WithoutProcessor& operator=(const WithoutProcessor&) = delete;
};

// For sysmon: the M is in a call while fibers wait. Calls that sleep too briefly to be retaken are
// found out this way.
void suspect_call(const Machine& machine);

// For sysmon: takes the P from an M that is still in the call that `status` was read in.
bool retake(Machine& machine, Processor& processor, CallStatus::Snapshot status);

// For sysmon: if the M runs one fiber with no P and is in a call, it is no solo player until that
// returns. So quick calls pay nothing for leaving the mode to others.
void count_out_sleeper(Machine& machine);

// For sysmon: takes the P from an M that is asleep in a page fault in the program's code.
bool revoke(Machine& machine, Processor& processor);

// For the handler of any signal, first of all. It settles the race with revoke().
void settle_revocation(Machine& machine);

// For signal handlers: if the interrupted code is about to make, or to restart, the system call
// of call_blocking(), makes it return a restart code instead.
void abandon_call(Machine& machine, Frame& interrupted);

}  // namespace weft
