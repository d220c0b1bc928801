// System calls that may block, and taking the P from an M that is blocked.
//
// Machine::status settles the races between an M, sysmon and whoever kicks the M:
//   kInCall   set by the M around a call, only while kKicked is clear, so that no signal meant for
//             earlier code can cause an EINTR or a short write
//   kKicked   set by whoever then sends SIGURG; cleared by its handler
//   kRetaken  set by sysmon during a call: the P is no longer the M's
//   the rest  counts calls, so that a CAS cannot mistake one call for the next
#pragma once

#include <array>

#include "core/model/machine.h"

namespace weft {

inline constexpr uint64_t kInCall = 1;
inline constexpr uint64_t kKicked = 2;
inline constexpr uint64_t kRetaken = 4;
inline constexpr uint64_t kOneCall = 8;

// What an interrupted call returns inside weft, as inside Linux. Only the exit turns it into EINTR
// or a restart, once it knows whether a handler runs.
inline constexpr long kRestartIfAsked = -512;      // after a handler, only with SA_RESTART
inline constexpr long kRestartAlways = -513;       // the call had not begun
inline constexpr long kRestartIfNoHandler = -514;  // EINTR after any handler

inline bool is_restart(long result) {
  return result <= kRestartIfAsked && result >= kRestartIfNoHandler;
}

struct SystemCall {
  long number = 0;
  std::array<long, 6> args{};
};

enum class Pace : uint8_t {
  unknown,  // sysmon hands the P off if the call lasts, and remembers that for next time
  slow,     // hand the P off now
};

// Makes the call on this fiber's M, while other fibers go on running. Returns its result, or one
// of the restart codes if the fiber needs kSignal. May return on another M.
// The kernel thread receives the signals in `unblocked` meanwhile.
long call_blocking(const SystemCall& call, Pace pace = Pace::unknown, uint64_t unblocked = 0);

// Around a wait in the kernel that call_blocking() cannot make. May return on another M.
void give_up_processor(long call_number);
void regain_processor();

// For sysmon: the M is in a call while fibers wait. Calls that sleep too briefly to be retaken are
// found out this way.
void suspect_call(const Machine& machine);

// For sysmon: takes the P from an M that is still in the call that `status` was read in.
bool retake(Machine& machine, Processor& processor, uint64_t status);

// For sysmon, when the kernel refuses another thread: breaks off one blocked call, so that its M
// runs the waiting fibers before the call is restarted.
void borrow_blocked_machine();

// For sysmon: takes the P from an M that is asleep in a page fault in the program's code.
bool revoke(Machine& machine, Processor& processor);

// For the handler of any signal, first of all. It settles the race with revoke().
void renew_lease(Machine& machine);

// For signal handlers: if the interrupted code is about to make, or to restart, the system call
// of call_blocking(), makes it return a restart code instead.
void abandon_call(Frame& interrupted);

}  // namespace weft
