// `weft off`: a withdrawal that another process asks for. It does so by writing this one's memory,
// so the kernel decides who may. A withdrawal needs a fiber to lead it, and all may be parked.
//
//   the command:  sets `request` to `asked`, and sends a SIGURG, the doorbell
//   any M:        at any SIGURG, as the kernel merges them, wakes sysmon if it reads `asked`
//   sysmon:       interrupts one fiber with kWithdraw
//   that fiber:   at its exit from weft, turns `asked` into `taken`, and leads or answers `refused`
//
// A fiber that cannot stop where it is, or that exits, may have been the one. So it wakes sysmon
// again. An exit closes the fiber's signals before it reads `request`; sysmon does the opposite.
#pragma once

#include <atomic>

namespace weft {
struct SignalInfo;
}

namespace weft::switch_off {

enum class Request : uint32_t { none, asked, taken, refused };

extern constinit std::atomic<Request> request;

// Such a SIGURG carries the address of `request`, and is not for the program.
bool is_doorbell(const SignalInfo& info);

// Has find_leader() run, if there is a request. Safe in a signal handler.
void remind();
void find_leader();

// For a fiber that may stop where it is. True if it now leads a withdrawal, or takes part in one.
bool lead();

}  // namespace weft::switch_off
