// How weft withdraws from a process, once a fiber has asked: see shims/kernel_state/withdrawal.h.
//
// That fiber leads. It interrupts the others until each has stopped at its exit from weft, on its
// home. A wait ends as if for a signal with no handler, so the table and the netpoller are empty by
// then. The steps that follow are taken together, each after all have done the one before:
//
//   leader    ends sysmon and the workers
//   each      enters the handlers that are due, and gives its thread block the home's tid
//   leader    gives the kernel the program's dispositions, and closes weft's descriptors
//   each      gives its kernel thread what weft has kept for it, and turns dispatch off
//   each      goes on with the program's registers. An interrupted call starts again, in the
//   kernel.
//
// From then on weft makes no system call, which a filter might refuse. The leader goes on last,
// once the others have made theirs. former.h has what is left of weft afterwards.
#pragma once

#include "shims/call/call.h"

namespace weft::withdrawal {

// For the table, when a shim has returned `result` and the fiber needs kWithdraw.
[[gnu::cold]] void note_result(const Call& call, long result);

// For the slow exit, which has taken kWithdraw. Returns if the fiber cannot stop just here, and it
// will then be asked again; or if it was to lead for `weft off`, and need not or cannot.
[[gnu::cold]] void withdraw(Fiber& fiber, Call& call);

}  // namespace weft::withdrawal
