// sysmon: the kernel thread with no P that watches the others. It preempts long runners, takes Ps
// from blocked Ms, stands in for the poller while every P is busy, starts workers, routes signals
// and gives memory back. Others reach it through core/threads/sysmon_mailbox.h.
//
// None of that needs a tick while a P is idle and fibers wake only now and then, so it sleeps for
// good until the last idle P is taken, or a P goes straight from one fiber to another.
#pragma once

#include "core/model/machine.h"

namespace weft::sysmon {

// False if the kernel refuses a descriptor.
bool open();

[[noreturn]] void run_rounds(Machine& machine);

}  // namespace weft::sysmon
